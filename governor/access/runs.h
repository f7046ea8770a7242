/* The runs that have begun and not ended. The store keeps this copy current. A run's record
 * goes together with the storing of its `run.ended` row, so no end is forgotten. */
#pragma once

#include "common/base/hashmap.h"
#include "governor/store/store.h"

#define RUN_KIND "run"
#define STOP_KIND "stop"

struct run {
    json_t *started;        /* The fields of its `run.started` row. */
    bool of_earlier_boot;   /* It is over, whether or not anyone has said so. */
    uint64_t revision;      /* Of its record. */
    uint64_t missing_since; /* From the agent's reports. Monotonic; 0 while it is in them. */
    char *node_id;
    char *stopped_by; /* Who has ordered its end, or NULL. */
};

struct runs {
    struct hashmap by_sandbox;
    struct hashmap elsewhere; /* Those of the store's other hosts. */
    char boot[40];
};

void runs_init(struct runs *runs);

/* The caller releases each value. The keys point into the arguments. */
struct record run_to_record(const struct runs *runs, const char *node_id, json_t *started);
struct record run_end_to_record(const struct run *run);
struct record run_stop_to_record(const char *sandbox, const char *actor);

void runs_apply(struct runs *runs, const char *node_id, const struct record *record);
void runs_apply_stop(struct runs *runs, const struct record *record);
struct run *runs_find(const struct runs *runs, struct slice sandbox);
struct run *runs_find_anywhere(const struct runs *runs, struct slice sandbox);
void runs_release(struct runs *runs);
