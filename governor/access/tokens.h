/* The runtime tokens of the whole fleet, by their hashes. The store keeps this copy current. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/secret.h"
#include "common/wire/token_id.h"
#include "governor/store/store.h"

#define TOKEN_KIND "token"

/* One record revokes all of an operator's tokens whose records came before it. */
#define REVOCATION_KIND "revocation"

struct token {
    struct token *older, *newer;
    struct token_id id;
    struct token_hash hash;
    const char *operator_name;
    const char *sandbox;                /* Empty: it works on any listener. */
    uint64_t created, expires, revoked; /* 0: never. */
    bool barred;                        /* Revoked here, whether or not the store knows yet. */
    bool outlasts_end; /* Revoked with its operator, so its record does not say so. */
};

/* Zeroed, it is empty. */
struct tokens {
    struct hashmap by_id;
    struct token *oldest, *newest;
};

/* Makes a token, and fills in its hash and an id that is not in use. */
struct secret *token_generate(const struct tokens *tokens, struct token *token);

enum token_state { TOKEN_LIVE, TOKEN_EXPIRED, TOKEN_REVOKED };
enum token_state token_state_at(const struct token *token, uint64_t now);

/* The caller releases the value. The key points into `token`. */
struct record token_to_record(const struct token *token);

struct record operator_revocation_to_record(const char *operator_name, uint64_t now);

/* Takes a record of either kind. True if a token that was known has changed or gone. */
bool tokens_apply(struct tokens *tokens, const struct record *record);

struct token *tokens_by_id(const struct tokens *tokens, const char *id);
const struct token *tokens_by_hash(const struct tokens *tokens, struct slice hash);

/* Records that revoke tokens. Zeroed, it is empty. */
struct revocation {
    struct record *records;
    size_t count;
};

/* Each bars a token at once, so that it is dead here even if the store then fails. */
void revocation_add(struct revocation *revocation, struct token *token, uint64_t now);
void revocation_add_sandbox(struct revocation *revocation, const struct tokens *tokens,
                            const char *sandbox);
void auto_revocation_release(struct revocation *revocation);

/* Forgets the tokens that are long dead, and has the store drop those that it would keep. True if
 * it has stopped short, to leave the store time for others. */
bool tokens_prune(struct tokens *tokens, struct store *store, uint64_t now);
void tokens_release(struct tokens *tokens);
