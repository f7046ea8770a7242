#include "gateway/request/query.h"

#include "common/base/memory.h"
#include "gateway/links/lease.h"
#include "gateway/shared/snapshot.h"

/* Past this many at once, a runtime's queries are lost as they would be to a full socket. */
#define QUERIES_MAX 1024

struct query {
    struct task task;
    struct origin *origin;
    union socket_address sender;
    struct dns_query asked;
    bool is_repeat;
    struct held_lease *lease;
    LIST_ENTRY(query) entry;
    char message[DNS_QUERY_MAX];
};

static __thread LIST_HEAD(, query) queries;

static void answer(const struct query *query, enum dns_code code, const struct in6_addr *address)
{
    AUTO(buffer_release) struct buffer out = {0};

    dns_answer_write(&out, &query->asked, code, address);
    sendto(query->origin->resolver, out.data, buffer_len(&out), MSG_DONTWAIT, &query->sender.any,
           socket_address_len(&query->sender));
}

static bool is_within(const char *name, struct slice dot_domain)
{
    return slice_ends_with(slice_of(name), dot_domain) ||
           slice_equal(slice_of(name), slice_skip(dot_domain, 1));
}

/* These name no host that a rule could be for. */
static bool answer_without_asking(const struct query *query)
{
    static const struct in6_addr loopback4 = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    const struct dns_query *asked = &query->asked;
    struct in6_addr gateway = query->origin->link.len
                                  ? socket_address_ip(&snapshot_current()->config->gateway.listen)
                                  : loopback4;

    if (is_within(asked->name, SLICE(".localhost"))) /* RFC 6761 section 6.3 */
        answer(query, DNS_NO_ERROR, asked->type == DNS_TYPE_A ? &loopback4 : &in6addr_loopback);
    else if (is_within(asked->name, SLICE(".gateway")))
        answer(query, DNS_NO_ERROR, &gateway);
    else if (!*asked->name ||
             (asked->type == DNS_TYPE_PTR && is_within(asked->name, SLICE(".arpa"))))
        answer(query, DNS_NO_SUCH_NAME, NULL);
    else
        return false;
    return true;
}

static bool repeats(const struct query *query, struct last_query *last)
{
    uint64_t now = clock_monotonic();
    bool is_repeat = last->origin == query->origin && now - last->time < SECOND &&
                     last->type != query->asked.type && strcmp(last->name, query->asked.name) == 0;

    *last = (struct last_query){is_repeat ? NULL : query->origin, now, query->asked.type};
    memcpy(last->name, query->asked.name, sizeof(last->name));
    return is_repeat;
}

struct query *query_new(struct origin *origin, const union socket_address *sender,
                        struct slice message, struct last_query *last)
{
    AUTO(free) struct query *query = NEW(struct query);

    query->origin = origin;
    query->sender = *sender;
    message = slice_head(message, sizeof(query->message));
    message.ptr = memcpy(query->message, message.ptr, message.len);

    int code = dns_query_read(message, &query->asked);

    if (code > 0)
        answer(query, code, NULL);
    if (code != DNS_NO_ERROR || answer_without_asking(query) || origin->queries >= QUERIES_MAX)
        return NULL;
    query->is_repeat = repeats(query, last);
    origin->queries++;
    origin->references++;
    return TAKE_PTR(query);
}

static void query_free(struct query *query)
{
    lease_close(query->lease);
    task_cancel(&query->task);
    LIST_REMOVE(query, entry);
    query->origin->queries--;
    origin_unref(query->origin);
    free(query);
}

/* The stack's networks have no IPv6. */
static void answer_with_stand_in(const struct query *query)
{
    const struct origin *origin = query->origin;
    int family = query->asked.type == DNS_TYPE_AAAA && !origin->link.len ? AF_INET6 : AF_INET;
    struct in6_addr stand_in = stand_ins_assign(origin->stand_ins, query->asked.name, family);

    answer(query, DNS_NO_ERROR, &stand_in);
}

static void run(struct task *task)
{
    struct query *query = CONTAINER_OF(task, struct query, task);
    enum lease_state state = lease_poll(query->lease);

    if (state == LEASE_ASKING)
        return;
    if (state == LEASE_GRANTED)
        answer_with_stand_in(query);
    else if (query->lease->refusal == REFUSAL_ENFORCEMENT_UNAVAILABLE)
        answer(query, DNS_SERVER_FAILURE, NULL);
    else
        answer(query, DNS_NO_SUCH_NAME, NULL);
    query_free(query);
}

void query_start(struct query *query)
{
    const struct frame_request lookup = {.sandbox = query->origin->sandbox,
                                         .link = query->origin->link,
                                         .path = PATH_CONNECT,
                                         .host = slice_of(query->asked.name),
                                         .part = query->is_repeat ? PART_REPEAT : PART_WHOLE};

    query->task.run = run;
    LIST_INSERT_HEAD(&queries, query, entry);
    query->lease = lease_open(&query->task, &lookup, REFUSAL_NONE,
                              snapshot_current()->config->gateway.governor_timeout);
}

void queries_close_all(void)
{
    for (struct query *query = LIST_FIRST(&queries), *next; query; query = next) {
        next = LIST_NEXT(query, entry);
        query_free(query);
    }
}
