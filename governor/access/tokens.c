#include "governor/access/tokens.h"

#include <openssl/crypto.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "governor/access/record.h"

#define RANDOM_LEN 40 /* Of five bits each. */

/* A dead token is known for this long, so that a refusal can say what happened to it. */
#define AFTERLIFE DAY

#define REMOVALS_AT_ONCE 500

struct secret *token_generate(const struct tokens *tokens, struct token *token)
{
    static const char letters[32] = "abcdefghijklmnopqrstuvwxyz234567";
    const size_t prefix_len = strlen(TOKEN_PREFIX);
    struct secret *text = NULL;

    do {
        if (text)
            secret_free(text);
        text = secret_random(prefix_len + RANDOM_LEN);
        for (size_t i = 0; i < text->len; i++)
            text->bytes[i] =
                i < prefix_len ? TOKEN_PREFIX[i] : letters[text->bytes[i] % sizeof(letters)];
        token->hash = token_hash_of(secret_slice(text));
        token->id = token_id_of(token->hash.bytes);
    } while (tokens_by_id(tokens, token->id.text));
    return text;
}

enum token_state token_state_at(const struct token *token, uint64_t now)
{
    if (token->revoked || token->barred)
        return TOKEN_REVOKED;
    return token->expires && now >= token->expires ? TOKEN_EXPIRED : TOKEN_LIVE;
}

static uint64_t forgotten_at(const struct token *token)
{
    uint64_t death = token->revoked ?: token->expires;

    return death ? death + AFTERLIFE : 0;
}

struct record token_to_record(const struct token *token)
{
    AUTO(buffer_release) struct buffer hash = {0};

    hex_encode(&hash, (struct slice){token->hash.bytes, TOKEN_HASH_LEN});
    return (struct record){
        .kind = TOKEN_KIND,
        .key = token->id.text,
        .expires = forgotten_at(token),
        .value = json_pack("{s:i,s:s,s:s,s:s,s:I,s:I,s:I}", "version", RECORD_VERSION, "hash",
                           buffer_string(&hash), "operator", token->operator_name, "sandbox",
                           token->sandbox, "created", (json_int_t)token->created, "expires",
                           (json_int_t)token->expires, "revoked", (json_int_t)token->revoked),
    };
}

static struct token *token_from_record(const struct record *record)
{
    AUTO(buffer_release) struct buffer hash = {0};
    const char *hex, *operator_name, *sandbox;
    json_int_t created, expires, revoked;
    struct token *token;
    char *names;

    if (!record_unpack(record, "{s:s,s:s,s:s,s:I,s:I,s:I}", "hash", &hex, "operator",
                       &operator_name, "sandbox", &sandbox, "created", &created, "expires",
                       &expires, "revoked", &revoked) ||
        hex_decode(&hash, slice_of(hex)) < 0 || buffer_len(&hash) != TOKEN_HASH_LEN ||
        strcmp(token_id_of(buffer_slice(&hash).ptr).text, record->key) != 0)
        return NULL;

    token = xmalloc(sizeof(*token) + strlen(operator_name) + strlen(sandbox) + 2);
    *token = (struct token){.created = created, .expires = expires, .revoked = revoked};
    memcpy(token->hash.bytes, buffer_slice(&hash).ptr, TOKEN_HASH_LEN);
    token->id = token_id_of(token->hash.bytes);
    token->operator_name = names = (char *)(token + 1);
    token->sandbox = names = stpcpy(names, operator_name) + 1;
    stpcpy(names, sandbox);
    return token;
}

static void forget(struct tokens *tokens, struct token *token)
{
    *(token->older ? &token->older->newer : &tokens->oldest) = token->newer;
    *(token->newer ? &token->newer->older : &tokens->newest) = token->older;
    hashmap_remove(&tokens->by_id, slice_of(token->id.text));
    free(token);
}

struct record operator_revocation_to_record(const char *operator_name, uint64_t now)
{
    return (struct record){
        REVOCATION_KIND, operator_name,
        json_pack("{s:i,s:I}", "version", RECORD_VERSION, "time", (json_int_t)now)};
}

/* Unlike other records, one that cannot be read must not count as absent. */
static void revoke_with_operator(struct tokens *tokens, const struct record *record)
{
    for (struct token *token = tokens->oldest; token; token = token->newer) {
        if (token->revoked || strcmp(token->operator_name, record->key) != 0)
            continue;
        token->revoked = json_number_at(record->value, "time") ?: 1;
        token->outlasts_end = !token->expires;
    }
}

bool tokens_apply(struct tokens *tokens, const struct record *record)
{
    if (strcmp(record->kind, REVOCATION_KIND) == 0) {
        revoke_with_operator(tokens, record);
        return true;
    }

    struct token *known = tokens_by_id(tokens, record->key), *token = token_from_record(record);
    bool was_known = known, barred = known && known->barred;

    if (known)
        forget(tokens, known);
    if (token) {
        token->barred = barred;
        token->older = tokens->newest;
        *(token->older ? &token->older->newer : &tokens->oldest) = token;
        tokens->newest = token;
        hashmap_put(&tokens->by_id, slice_of(token->id.text), token);
    }
    return was_known;
}

struct token *tokens_by_id(const struct tokens *tokens, const char *id)
{
    return hashmap_get(&tokens->by_id, slice_of(id));
}

const struct token *tokens_by_hash(const struct tokens *tokens, struct slice hash)
{
    const struct token *token =
        hash.len == TOKEN_HASH_LEN ? tokens_by_id(tokens, token_id_of(hash.ptr).text) : NULL;

    return token && CRYPTO_memcmp(token->hash.bytes, hash.ptr, TOKEN_HASH_LEN) == 0 ? token : NULL;
}

void revocation_add(struct revocation *revocation, struct token *token, uint64_t now)
{
    struct token revoked = *token;
    struct record record;

    if (token->revoked) /* One that has expired may only seem so, by a clock that is wrong. */
        return;
    token->barred = true;
    revoked.revoked = now;
    record = token_to_record(&revoked);
    record.key = token->id.text;
    *ARRAY_PUSH(revocation->records, revocation->count) = record;
}

void revocation_add_sandbox(struct revocation *revocation, const struct tokens *tokens,
                            const char *sandbox)
{
    uint64_t now = clock_realtime();

    for (struct token *token = tokens->oldest; token; token = token->newer)
        if (strcmp(token->sandbox, sandbox) == 0)
            revocation_add(revocation, token, now);
}

void auto_revocation_release(struct revocation *revocation)
{
    for (size_t i = 0; i < revocation->count; i++)
        json_decref(revocation->records[i].value);
    free(revocation->records);
}

bool tokens_prune(struct tokens *tokens, struct store *store, uint64_t now)
{
    struct token_id ids[REMOVALS_AT_ONCE];
    struct record removals[REMOVALS_AT_ONCE];
    size_t count = 0;

    for (struct token *token = tokens->oldest, *next; token && count < REMOVALS_AT_ONCE;
         token = next) {
        next = token->newer;
        if (!forgotten_at(token) || forgotten_at(token) > now)
            continue;
        ids[count] = token->id;
        removals[count] = (struct record){TOKEN_KIND, ids[count].text};
        count += token->outlasts_end;
        forget(tokens, token);
    }
    if (count)
        store_write(store, removals, count, NULL, NULL);
    return count == REMOVALS_AT_ONCE;
}

void tokens_release(struct tokens *tokens)
{
    hashmap_clear(&tokens->by_id, free);
    *tokens = (struct tokens){0};
}
