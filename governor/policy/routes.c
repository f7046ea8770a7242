#include "governor/policy/routes.h"

#include "common/base/memory.h"
#include "common/config/provider.h"
#include "common/net/url_path.h"
#include "governor/policy/paths.h"

#define LIST_OF(...)                                                                               \
    {                                                                                              \
        (const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__}))                  \
    }

struct path_route {
    struct path_route *next;
    const struct provider_rule *rule;  /* NULL for a path that the provider's API guards. */
    const struct string_list *methods; /* Empty: any. */
    bool names_guarded;
};

enum effect { ALLOWS = 1 << 0, GUARDS = 1 << 1 };

/* One request of git's smart HTTP protocol, below a repository. */
struct git_step {
    const char *suffix;
    struct string_list methods;
};

static const struct git_step git_fetch[] = {
    {"/info/refs", LIST_OF("GET", "HEAD")},
    {"/HEAD", LIST_OF("GET", "HEAD")},
    {"/git-upload-pack", LIST_OF("POST")},
    {0},
};

/* Only its body says whether an LFS call uploads, so each counts as a push. */
static const struct git_step git_push[] = {
    {"/git-receive-pack", LIST_OF("POST")},
    {"/info/lfs/**"},
    {0},
};

static const struct git_step git_everything[] = {{"/**"}, {0}};

/* The path as servlet containers and Windows servers read it. */
static struct slice loosen(struct slice path, struct buffer *storage)
{
    char *out = buffer_reserve(storage, path.len + 1);
    bool in_parameters = false;
    size_t len = 0;

    for (size_t i = 0; i < path.len; i++) {
        char byte = path.ptr[i] == '\\' ? '/' : path.ptr[i];

        in_parameters = byte == ';' || (in_parameters && byte != '/');
        if (!in_parameters && !(byte == '/' && len > 0 && out[len - 1] == '/'))
            out[len++] = byte;
    }
    return (struct slice){out, len};
}

static void add_spelling(struct route_index *index, struct slice pattern,
                         const struct path_route *route, unsigned effects)
{
    AUTO(buffer_release) struct buffer folded = {0};

    if (effects & ALLOWS)
        path_index_add(&index->allowing, pattern, route);
    if (effects & GUARDS)
        path_index_add(&index->guarding, http_path_fold(pattern, &folded), route);
}

/* A pattern names a guarded path if it is one when it is read as a path: its stars fit only stars.
 */
static bool names_guarded(const struct provider *provider, struct slice pattern)
{
    AUTO(buffer_release) struct buffer storage = {0};
    struct slice path = http_path_fold(pattern, &storage);

    for (size_t i = 0; i < provider->apis.count; i++) {
        const struct api_calls *guarded = &provider->apis.items[i]->guarded;

        for (const struct api_call *call = guarded->items; call < guarded->items + guarded->count;
             call++)
            if (string_list_matches_path(&call->paths, path))
                return true;
    }
    return false;
}

static void add_route(struct route_index *index, const struct provider_rule *rule,
                      const struct string_list *methods, const char *pattern, unsigned effects)
{
    struct path_route *route = NEW(struct path_route);
    struct slice raw = slice_of(pattern), normalised;
    AUTO(free) char *storage = xmalloc(raw.len);
    const char *reason;

    *route = (struct path_route){.next = index->routes,
                                 .rule = rule,
                                 .methods = methods,
                                 .names_guarded = rule && names_guarded(rule->provider, raw)};
    index->routes = route;
    add_spelling(index, raw, route, effects);
    if (http_path_normalise(raw, storage, &normalised, &reason) == 0 &&
        !slice_equal(raw, normalised))
        add_spelling(index, normalised, route, effects);
}

static void add_git_routes(struct route_index *index, const struct provider_rule *rule,
                           const struct string_list *repositories, const struct git_step *steps,
                           unsigned effects)
{
    for (size_t i = 0; i < repositories->count; i++) {
        for (const struct git_step *step = steps; step->suffix; step++) {
            AUTO(free) char *plain = xasprintf("/%s%s", repositories->items[i], step->suffix);
            AUTO(free) char *bare = xasprintf("/%s.git%s", repositories->items[i], step->suffix);

            add_route(index, rule, &step->methods, plain, effects);
            add_route(index, rule, &step->methods, bare, effects);
        }
    }
}

static void add_git_rule(struct route_index *index, const struct provider_rule *rule,
                         unsigned effects)
{
    const struct string_list all = LIST_OF("**");
    /* Beside `push`, `approve` is about the pushes. */
    unsigned fetching = rule->push.count ? ALLOWS : effects;

    add_git_routes(index, rule, &rule->push, git_push, effects);
    if (rule->rule.deny) {
        add_git_routes(index, rule, &rule->fetch, git_everything, GUARDS);
        return;
    }
    add_git_routes(index, rule, rule->fetch_any ? &all : &rule->fetch, git_fetch, fetching);
    add_git_routes(index, rule, &rule->push, git_fetch, fetching);
}

static void add_guarded(struct route_index *index, const struct api_calls *guarded)
{
    for (const struct api_call *call = guarded->items; call < guarded->items + guarded->count;
         call++)
        for (size_t i = 0; i < call->paths.count; i++)
            add_route(index, NULL, &call->methods, call->paths.items[i], GUARDS);
}

void route_index_add(struct route_index *index, const struct provider_rule *rule)
{
    unsigned effects = rule->rule.deny ? GUARDS : rule->rule.approve ? ALLOWS | GUARDS : ALLOWS;

    for (size_t i = 0, count = index->routes ? 0 : rule->provider->apis.count; i < count; i++)
        add_guarded(index, &rule->provider->apis.items[i]->guarded);
    if (rule->git)
        add_git_rule(index, rule, effects);
    else if (rule->paths.count == 0)
        add_route(index, rule, &rule->methods, "/**", effects);
    for (size_t i = 0; i < rule->paths.count; i++)
        add_route(index, rule, &rule->methods, rule->paths.items[i], effects);
}

void route_index_release(struct route_index *index)
{
    path_index_free(index->allowing);
    path_index_free(index->guarding);
    for (struct path_route *route = index->routes, *next; route; route = next) {
        next = route->next;
        free(route);
    }
    buffer_release(&index->found[0]);
    buffer_release(&index->found[1]);
    *index = (struct route_index){0};
}

struct route_search {
    struct slice method;
    enum environment_kind environment;
    struct buffer *allowing, *guarding;
    bool is_guarded;
};

static bool route_fits(const struct path_route *route, const struct route_search *search,
                       bool (*equal)(struct slice, struct slice))
{
    bool listed = route->methods->count == 0;

    for (size_t i = 0; i < route->methods->count && !listed; i++)
        listed = equal(search->method, slice_of(route->methods->items[i]));
    return listed && (!route->rule || rule_applies_in(&route->rule->rule, search->environment));
}

static void list_rule(struct buffer *list, const struct provider_rule *rule)
{
    buffer_append(list, (struct slice){(const char *)&rule, sizeof(const void *)});
}

static struct rule_list list_of(const struct buffer *list)
{
    return (struct rule_list){(const void *)list->data, buffer_len(list) / sizeof(const void *)};
}

static void visit_allowing(void *context, const void *value)
{
    const struct path_route *route = value;
    struct route_search *search = context;

    if (route_fits(route, search, slice_equal) && (!search->is_guarded || route->names_guarded))
        list_rule(search->allowing, route->rule);
}

static void visit_guarding(void *context, const void *value)
{
    const struct path_route *route = value;
    struct route_search *search = context;

    if (!route_fits(route, search, slice_equal_nocase))
        return;
    if (route->rule)
        list_rule(search->guarding, route->rule);
    search->is_guarded |= !route->rule;
}

static void search_guarding(const struct route_index *index, const struct frame_request *request,
                            struct route_search *search)
{
    AUTO(buffer_release) struct buffer loose = {0}, folded = {0};
    const struct slice spellings[] = {request->target, request->normalised,
                                      loosen(request->normalised, &loose)};

    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (i == 0 || !slice_equal(spellings[i], spellings[i - 1]))
            path_index_match(index->guarding, http_path_fold(spellings[i], &folded), visit_guarding,
                             search);
}

struct route_match route_index_match(struct route_index *index, const struct frame_request *request,
                                     enum environment_kind environment)
{
    struct route_search search = {request->method, environment, &index->found[0], &index->found[1]};

    buffer_clear(search.allowing);
    buffer_clear(search.guarding);
    if (index->guarding)
        search_guarding(index, request, &search);
    path_index_match(index->allowing, request->target, visit_allowing, &search);
    if (buffer_len(search.allowing) && !slice_equal(request->target, request->normalised)) {
        buffer_clear(search.allowing);
        path_index_match(index->allowing, request->normalised, visit_allowing, &search);
    }
    return (struct route_match){list_of(search.allowing), list_of(search.guarding),
                                search.is_guarded};
}

bool route_announces_push(const struct frame_request *request, struct frame_request *push,
                          struct buffer *storage)
{
    const struct slice refs = SLICE("/info/refs"), service = SLICE("git-receive-pack");
    struct slice path = request->normalised;

    if (!slice_ends_with(path, refs) || request->query.len == 0 ||
        !memmem(request->query.ptr, request->query.len, service.ptr, service.len))
        return false;

    buffer_append(storage, slice_head(path, path.len - refs.len + 1));
    buffer_append(storage, service);
    *push = *request;
    push->method = SLICE("POST");
    push->target = push->normalised = buffer_slice(storage);
    push->query = SLICE("");
    return true;
}
