/* How a runtime token is known without being kept. */
#pragma once

#include "common/wire/frame.h"

struct token_hash {
    char bytes[TOKEN_HASH_LEN];
};

/* The start of the hash, in hex: whoever finds a leaked token can work out what to revoke. */
#define TOKEN_ID_LEN 12
struct token_id {
    char text[TOKEN_ID_LEN + 1];
};

struct token_hash token_hash_of(struct slice token);
struct token_id token_id_of(const char hash[static TOKEN_HASH_LEN]);
