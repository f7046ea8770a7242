/* A node is one host's governor. (In the log, `host` is where a request was going.) */
#pragma once

#include "common/base/clock.h"
#include "common/base/text.h"
#include "governor/store/db.h"
#include "governor/store/sure_clock.h"

#define NODE_UID_LEN 12
#define NODE_HEARTBEAT_INTERVAL (5 * SECOND)

struct node {
    int64_t id;                 /* In this database. */
    char uid[NODE_UID_LEN + 1]; /* Random hex digits, kept in the state folder. */
    char name[128];
    int64_t revision; /* Of its counters. */
};

struct node_list {
    struct node *nodes;
    size_t count;
};

static inline void auto_node_list_release(struct node_list *list)
{
    free(list->nodes);
}

/* Reads the uid from `folder`, or makes one there. */
int node_identify(struct node *node, const char *folder, struct error *error);

/* Brings the schema up to date, and finds the node's id or gives it one. */
int node_join(struct db *db, const struct node *node, int64_t *id, struct error *error);

/* Each works within the open transaction. */
void node_beat(struct db *db, const struct node *node, const char *report,
               const struct sure_clock *clock);
struct sure_clock node_read_clock(struct db *db, const struct node *node);
void nodes_read(struct db *db, struct node_list *list);

/* Each node's last report, with {node, id, self, alive, heartbeat, chain}. */
json_t *nodes_describe(struct db *db, int64_t own_id);
