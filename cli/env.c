#include <ctype.h>

#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/environment.h"
#include "cli/base/output.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/ipc/rpc.h"
#include "common/wire/frame.h"

#define TOKEN_FILE_MAX 4096

static void print_for_shell(const struct environment *environment)
{
    AUTO(buffer_release) struct buffer script = {.sensitive = true};

    environment_export(&script, environment);
    fputs(buffer_string(&script), stdout);
}

static void print_plain(const struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        puts(environment->entries[i]);
}

static void print_as_json(const struct environment *environment)
{
    AUTO(json_decref) json_t *object = json_object();

    for (size_t i = 0; i < environment->count; i++) {
        struct slice name, value;

        slice_cut(slice_of(environment->entries[i]), '=', &name, &value);
        json_object_setn_new(object, name.ptr, name.len, json_stringn(value.ptr, value.len));
    }
    print_json(object);
}

static int choose_gateway(struct invocation *call, const struct config *config,
                          struct address_text *gateway)
{
    const union socket_address *listen = &config->gateway.listen;
    const char *given = flag_value(call, "gateway");
    uint16_t port = socket_address_port(listen);
    struct host host;

    if (given) {
        struct cursor in = cursor_of(slice_of(given));
        struct slice authority, path;

        cursor_accept(&in, SLICE("http://"));
        slice_cut(in.rest, '/', &authority, &path);
        if (path.len || host_port_parse(authority, port, &host, &port) < 0)
            return usage_error(call, "--gateway takes HOST or HOST:PORT, such as gateway:8470");
        *gateway = host_port_format(host.name, port);
    } else if (listen->any.sa_family == AF_INET ? listen->v4.sin_addr.s_addr == INADDR_ANY
                                                : IN6_IS_ADDR_UNSPECIFIED(&listen->v6.sin6_addr)) {
        *gateway = host_port_format(listen->any.sa_family == AF_INET ? "127.0.0.1" : "::1", port);
    } else {
        *gateway = socket_address_format(listen);
    }
    return 0;
}

static bool is_token_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

static bool is_space(uint8_t byte)
{
    return isspace(byte);
}

static int read_token(struct invocation *call, const char *path, char **token)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    int r = file_read(path, TOKEN_FILE_MAX, &text);

    if (r < 0)
        return error_set(&call->error, -r, "cannot read %s: %m. Correct --token-file.", path);

    struct cursor in = cursor_of(buffer_slice(&text));
    cursor_accept(&in, SLICE("\xef\xbb\xbf"));
    cursor_span(&in, is_space);

    struct slice word = cursor_span(&in, is_token_byte);
    cursor_span(&in, is_space);
    if (!cursor_finished(&in) || !slice_starts_with(word, SLICE(TOKEN_PREFIX)))
        return error_set(&call->error, EINVAL,
                         "%s holds no runtime token. Fill it from `tower token create`.", path);
    *token = xstrndup(word.ptr, word.len);
    return 0;
}

static int create_token(struct invocation *call, const char *who, char **token)
{
    AUTO(json_decref) json_t *result = NULL;
    uint64_t ttl = 0;
    int r = flag_duration(call, "ttl", &ttl);

    if (r < 0)
        return r;
    if (flag_given(call, "ttl") && ttl < SECOND)
        return usage_error(call, "--ttl must be at least 1s");

    json_t *params = json_pack("{s:s,s:s,s:o*}", "operator", who, "actor", admin_actor(),
                               "ttl_seconds", ttl ? json_integer(ttl / SECOND) : NULL);
    r = rpc_call_once(&call->layout, SERVICE_GOVERNOR, "token.create", params, &result,
                      &call->error);
    if (r == 0)
        *token = xstrdup(text_at(result, "token"));
    return r;
}

static int run_env(struct invocation *call)
{
    AUTO(environment_release) struct environment environment = {0};
    AUTO(config_free) struct config *config = NULL;
    AUTO(free) char *token = NULL;
    const char *token_file = flag_value(call, "token-file");
    const struct operator_config *who;
    struct address_text gateway;

    if (flag_given(call, "json") && flag_given(call, "plain"))
        return usage_error(call, "give --json or --plain, not both");
    if (token_file && flag_given(call, "ttl"))
        return usage_error(call, "--ttl is for a new token, so it cannot go with --token-file");

    int r = config_load_applied(&call->layout, &config, &call->error);
    if (r == 0)
        r = flag_operator(call, config, &who);
    if (r == 0)
        r = choose_gateway(call, config, &gateway);
    if (r == 0)
        r = token_file ? read_token(call, token_file, &token)
                       : create_token(call, who->name, &token);
    if (r != 0)
        return r;

    environment_add_access(&environment, config, who,
                           &(struct runtime_access){gateway.text, token});
    if (flag_given(call, "json"))
        print_as_json(&environment);
    else if (flag_given(call, "plain"))
        print_plain(&environment);
    else
        print_for_shell(&environment);
    return 0;
}

COMMAND(env) = {
    .name = "env",
    .group = GROUP_RUN,
    .summary = "Print the variables for a runtime that Tower does not start",
    .details = "They are the ones that `tower run` sets, with a new token. They only lead clients\n"
               "to the gateway: use `tower pin` to close every other way out.",
    .example = "eval \"$(sudo tower env --operator ci --ttl 1h)\"",
    .flags =
        (const struct flag[]){
            {"operator", "NAME", "Whose token and providers (default: `default`, or the only one)"},
            {"ttl", "TIME", "How long the new token lasts, such as 8h"},
            {"token-file", "FILE", "Use this token instead of making one"},
            {"gateway", "HOST[:PORT]",
             "Where the runtime finds the gateway, if not gateway.listen"},
            {"plain", NULL, "Print NAME=VALUE lines, for docker's --env-file"},
            JSON_FLAG,
            {0},
        },
    .run = run_env,
};
