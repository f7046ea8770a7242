/* One nftables transaction on one table, and the words that its rules are made of. */
#pragma once

#include <libnftnl/rule.h>

#include "agent/host/netlink.h"
#include "bpf/types.h"
#include "common/base/buffer.h"

struct nft_table {
    struct mnl_socket *socket;
    int family;
    char name[48];
    const char *part; /* In a shared table, the pin whose chains and counters are meant, or NULL. */
};

/* What a chain or counter is called there: "leaving", or for a part "leaving-ID". */
struct own_name {
    char text[48];
} table_own_name(const struct nft_table *table, const char *name);

struct nft_batch {
    struct nft_table table;
    struct buffer messages;
    struct nftnl_rule *rule; /* The one being written. */
    const char *comment;
};

struct base_chain {
    unsigned hook;
    int priority;
    bool drops; /* Its policy, which holds even if its rules are flushed. */
    const char *device;
};

/* libnftnl gives NULL when memory runs out, which ends the agent as it would in memory.h. */
#define allocated(pointer) ((pointer) ?: (abort(), NULL))

void batch_begin(struct nft_batch *batch, struct nft_table table);

/* All of it takes effect, or none. Either way the batch is released. */
int batch_commit(struct nft_batch *batch);

/* To add what is there already is no error. */
void batch_add_table(struct nft_batch *batch, const char *comment);
void batch_add_chain(struct nft_batch *batch, const char *name, const struct base_chain *base);
void batch_add_counter(struct nft_batch *batch, const char *name, uint64_t packets);

/* A map leads from a cgroup's id to a chain. */
void batch_add_map(struct nft_batch *batch, const char *name);
void batch_add_element(struct nft_batch *batch, const char *map, uint64_t cgroup,
                       const char *chain);
void element_put(struct nlmsghdr *message, const char *map, uint64_t cgroup, const char *chain);

/* To delete what is not there is one. */
void batch_delete_table(struct nft_batch *batch);
void batch_delete_chain(struct nft_batch *batch, const char *name);
void batch_delete_counter(struct nft_batch *batch, const char *name);
void batch_delete_element(struct nft_batch *batch, const char *map, uint64_t cgroup);

/* NULL: those of all chains. */
void batch_flush_rules(struct nft_batch *batch, const char *chain);

/* A rule is rule_begin(), matches, statements, and rule_end() or a verdict. */
void rule_begin(struct nft_batch *batch, const char *chain, const char *comment);
void rule_end(struct nft_batch *batch);

enum end { END_SOURCE, END_DESTINATION };

void match_meta(struct nft_batch *batch, int key, bool equal, const void *value, size_t len);
void match_mark(struct nft_batch *batch, bool equal, uint32_t mark);
void match_family(struct nft_batch *batch, int family);
void match_protocol(struct nft_batch *batch, uint8_t protocol);
void match_network(struct nft_batch *batch, enum end end, const struct tower_network *network);
void match_port(struct nft_batch *batch, enum end end, uint16_t port);
void match_tcp_flags(struct nft_batch *batch, uint8_t mask, bool equal, uint8_t flags);
void match_transport_byte(struct nft_batch *batch, unsigned offset, uint8_t value);
void match_cgroup(struct nft_batch *batch, unsigned level, uint64_t id);
void match_foreign_socket(struct nft_batch *batch, uint32_t own_mark);
void match_rate(struct nft_batch *batch, unsigned per_second);

void rule_count(struct nft_batch *batch, const char *counter);
void rule_log(struct nft_batch *batch, uint16_t group, const char *prefix);

/* A pin's part of a shared table only returns, since pins further out have their say too. */
void rule_accept(struct nft_batch *batch);
void rule_drop(struct nft_batch *batch);
void rule_reset(struct nft_batch *batch);
void rule_jump(struct nft_batch *batch, const char *chain);
void rule_jump_by_cgroup(struct nft_batch *batch, unsigned level, const char *map);
