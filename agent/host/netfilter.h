/* Two sockets to netfilter in one network namespace: for rules, and for the drop log. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "agent/host/netlink.h"
#include "bpf/types.h"
#include "common/base/error.h"
#include "common/base/slice.h"

struct netfilter {
    struct mnl_socket *rules, *log;
    uint16_t log_group;
    char prefix[32];              /* Of this instance's tables. A pin's id follows it. */
    LIST_HEAD(, pin) cgroup_pins; /* Those that share a table. */
};

/* In the calling thread's namespace. */
int netfilter_open(struct netfilter *netfilter, const char *instance, struct error *error);
void netfilter_close(struct netfilter *netfilter);

/* It changes with every transaction in the namespace, whoever makes it. */
int netfilter_generation(const struct netfilter *netfilter, uint32_t *generation);

struct logged_packet {
    struct tower_id pin;
    struct slice bytes; /* From the network header on. */
    uint16_t ethertype;
    bool inbound, has_uid;
    uint32_t uid;
};

void netfilter_take_log(const struct netfilter *netfilter,
                        void (*take)(const struct logged_packet *packet, void *context),
                        void *context);
