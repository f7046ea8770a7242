#include "gateway/shared/stand_ins.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/keys/crypto.h"
#include "common/wire/capture.h"

/* The low bits of a stand-in name its set. */
#define SETS 512
#define WAYS 8
#define NUMBERS (1 << 24)

struct stand_in_slot {
    uint64_t last_use; /* 0 while it is free. */
    uint32_t number;   /* The stand-in's last three bytes. */
    bool was_dialled;
    char name[HOST_MAX + 1];
};

struct stand_ins {
    pthread_mutex_t lock;
    struct stand_in_slot (*sets)[WAYS];
    char runtime[];
};

#define TABLE_SIZE (sizeof(struct stand_in_slot) * SETS * WAYS)

struct stand_ins *stand_ins_open(int fd, const char *runtime)
{
    void *sets = fd >= 0 && ftruncate(fd, TABLE_SIZE) < 0
                     ? MAP_FAILED
                     : mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE,
                            fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

    if (sets == MAP_FAILED)
        return NULL;

    struct stand_ins *table = xmalloc(sizeof(*table) + strlen(runtime) + 1);

    *table = (struct stand_ins){PTHREAD_MUTEX_INITIALIZER, sets};
    stpcpy(table->runtime, runtime);
    return table;
}

void stand_ins_close(struct stand_ins *table)
{
    if (table)
        munmap(table->sets, TABLE_SIZE);
    free(table);
}

static struct in6_addr address_of(uint32_t number, bool is_v4)
{
    return (struct in6_addr){
        .s6_addr32 = {htonl(is_v4 ? 0 : STAND_IN_PREFIX_0), htonl(is_v4 ? 0 : STAND_IN_PREFIX_1),
                      htonl(is_v4 ? 0xffff : 0), htonl((uint32_t)STAND_IN_NET << 24 | number)}};
}

static uint32_t first_choice(const struct stand_ins *table, const char *name)
{
    AUTO(free) char *text = xasprintf("%s %s", table->runtime, name);
    struct digest hash = sha256(slice_of(text));

    return hash.bytes[0] << 16 | hash.bytes[1] << 8 | hash.bytes[2];
}

static struct stand_in_slot *find_number(const struct stand_ins *table, uint32_t number)
{
    struct stand_in_slot *set = table->sets[number % SETS];

    for (struct stand_in_slot *slot = set; slot < set + WAYS; slot++)
        if (slot->last_use && slot->number == number)
            return slot;
    return NULL;
}

static bool is_needed_less(const struct stand_in_slot *slot, const struct stand_in_slot *other)
{
    return slot->was_dialled != other->was_dialled ? other->was_dialled
                                                   : slot->last_use < other->last_use;
}

static struct stand_in_slot *slot_for(const struct stand_ins *table, const char *name,
                                      uint32_t number)
{
    struct stand_in_slot *set = table->sets[number % SETS], *least = set;

    for (struct stand_in_slot *slot = set; slot < set + WAYS; slot++) {
        if (slot->last_use && strncmp(slot->name, name, sizeof(slot->name)) == 0)
            return slot;
        if (is_needed_less(slot, least))
            least = slot;
    }
    while (find_number(table, number))
        number = (number + SETS) % NUMBERS;
    *least = (struct stand_in_slot){.number = number};
    snprintf(least->name, sizeof(least->name), "%s", name);
    return least;
}

struct in6_addr stand_ins_assign(struct stand_ins *table, const char *name, int family)
{
    uint32_t number = first_choice(table, name);

    pthread_mutex_lock(&table->lock);

    struct stand_in_slot *slot = slot_for(table, name, number);

    slot->last_use = clock_monotonic();
    number = slot->number;
    pthread_mutex_unlock(&table->lock);
    return address_of(number, family == AF_INET);
}

bool stand_ins_find(struct stand_ins *table, const struct in6_addr *address, struct host *host)
{
    uint32_t number = ntohl(address->s6_addr32[3]) % NUMBERS;
    struct in6_addr stand_in = address_of(number, IN6_IS_ADDR_V4MAPPED(address));

    if (!IN6_ARE_ADDR_EQUAL(address, &stand_in))
        return false;
    pthread_mutex_lock(&table->lock);

    struct stand_in_slot *slot = find_number(table, number);
    bool found =
        slot && host_parse((struct slice){slot->name, strnlen(slot->name, HOST_MAX)}, host) == 0;

    if (found) {
        slot->last_use = clock_monotonic();
        slot->was_dialled = true;
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}
