#include "agent/pin/account.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

const char *layer_name(enum layer layer)
{
    return layer == LAYER_BPF ? "bpf" : "nft";
}

void tally_restart(struct drop_tally *tally)
{
    tally->counter = 0;
    if (tally->owed < 0)
        tally->owed = 0;
}

void tally_read(struct drop_tally *tally, uint64_t counter)
{
    if (counter < tally->counter) /* `nft reset counters` */
        tally_restart(tally);
    tally->owed += (int64_t)(counter - tally->counter);
    tally->counter = counter;
}

static bool is_alike(const struct drop *a, const struct drop *b)
{
    return a->layer == b->layer && a->has_uid == b->has_uid &&
           memcmp(&a->what, &b->what, sizeof(a->what)) == 0;
}

void account_describe(struct drop_account *account, const struct drop *drop)
{
    for (size_t i = 0; i < account->described_count; i++) {
        if (is_alike(&account->described[i], drop)) {
            account->described[i].count += drop->count;
            return;
        }
    }
    if (account->described_count < ACCOUNT_BURST)
        *ARRAY_PUSH(account->described, account->described_count) = *drop;
}

static bool spend_row(struct drop_account *account, uint64_t now)
{
    if (account->paid_until < now)
        account->paid_until = now;
    if (account->paid_until + SECOND > now + ACCOUNT_BURST * SECOND)
        return false;
    account->paid_until += SECOND;
    return true;
}

static int largest_first(const void *a, const void *b)
{
    uint64_t x = ((const struct drop *)a)->count, y = ((const struct drop *)b)->count;

    return (x < y) - (x > y);
}

static void pay(struct drop_account *account, const struct drop *drop)
{
    account->tallies[drop->layer].owed -= (int64_t)drop->count;
    account->tallies[drop->layer].reported += drop->count;
}

void account_settle(struct drop_account *account, uint64_t now, bool last,
                    void (*report)(const struct drop *drop, void *context), void *context)
{
    if (account->described_count > 1)
        qsort(account->described, account->described_count, sizeof(struct drop), largest_first);
    for (size_t i = 0; i < account->described_count && spend_row(account, now); i++) {
        pay(account, &account->described[i]);
        report(&account->described[i], context);
    }
    account_release(account);

    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct drop_tally *tally = &account->tallies[layer];
        struct drop rest = {.layer = layer, .count = tally->owed, .folded = true};

        if (tally->owed > 0 && (last || now >= tally->next_fold)) {
            tally->next_fold = now + SECOND;
            pay(account, &rest);
            report(&rest, context);
        }
    }
}

void account_release(struct drop_account *account)
{
    free(TAKE_PTR(account->described));
    account->described_count = 0;
}
