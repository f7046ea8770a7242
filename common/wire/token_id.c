#include "common/wire/token_id.h"

#include <openssl/evp.h>

struct token_hash token_hash_of(struct slice token)
{
    struct token_hash hash;

    if (!EVP_Digest(token.ptr, token.len, (uint8_t *)hash.bytes, NULL, EVP_sha256(), NULL))
        abort();
    return hash;
}

struct token_id token_id_of(const char hash[static TOKEN_HASH_LEN])
{
    struct token_id id = {0};

    for (size_t i = 0; i < TOKEN_ID_LEN; i++)
        id.text[i] = "0123456789abcdef"[(uint8_t)hash[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return id;
}
