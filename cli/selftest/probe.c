#include "cli/selftest/probe.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/base/process.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/net/address.h"

#define PATIENCE_SECONDS 15
#define MAX_REPLY (1 << 20)

int probe_dial(const char *endpoint)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    union socket_address address;
    struct error ignored;

    if (socket_address_parse(endpoint, &address, &ignored) < 0)
        return -EINVAL;
    AUTO(close) int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, &address.any, socket_address_len(&address)) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static int ask_gateway(const char *method, const char *target, struct buffer *reply)
{
    const char *url = getenv("TOWER_GATEWAY"), *token = getenv("NAIVE_RUNTIME_TOKEN");
    bool tunnel = strcmp(method, "CONNECT") == 0;

    if (!url || !token)
        return -ENOKEY;
    const char *gateway = slice_skip(slice_of(url), strlen("http://")).ptr;
    AUTO(close) int fd = probe_dial(gateway);
    if (fd < 0)
        return fd;

    AUTO(free)
    char *head =
        xasprintf("%s %s HTTP/1.1\r\nHost: %s\r\n%sAuthorization: Bearer %s\r\n"
                  "Connection: close\r\n\r\n",
                  method, target, tunnel ? target : gateway, tunnel ? "Proxy-" : "", token);
    int status = file_write_all(fd, slice_of(head));
    return status < 0 ? status : file_read_fd(fd, MAX_REPLY, reply);
}

/* Gives what went wrong, or "". */
static const char *carry_out(const char *verb, const char *subject, struct buffer *reply)
{
    int status;

    if (strcmp(verb, "resolve") == 0) {
        struct addrinfo *found = NULL;

        status = getaddrinfo(subject, NULL, NULL, &found);
        if (status == 0)
            freeaddrinfo(found);
        return status == 0 ? "" : gai_strerror(status);
    }
    if (strcmp(verb, "dial") == 0) {
        AUTO(close) int fd = probe_dial(subject);

        status = fd;
    } else if (strcmp(verb, "environment") == 0) {
        status = file_read("/proc/self/environ", MAX_REPLY, reply);
    } else {
        status = ask_gateway(verb, subject, reply);
    }
    return status < 0 ? strerror(-status) : "";
}

static int serve_orders(struct invocation *call)
{
    char verb[16], subject[256];

    (void)call;
    while (scanf("%15s %255s", verb, subject) == 2) {
        AUTO(buffer_release) struct buffer reply = {0};
        const char *failure = carry_out(verb, subject, &reply);
        AUTO(json_decref)
        json_t *answer = json_pack("[s, o]", failure, text_to_json(buffer_slice(&reply)));

        print_json(answer);
        fflush(stdout);
    }
    return 0;
}

COMMAND(selftest_probe) = {
    .name = "selftest-probe",
    .group = GROUP_HIDDEN,
    .unprivileged = true,
    .summary = "The part of `tower selftest` that runs inside the sandbox",
    .example = "echo GET /proxy/echo/ | tower selftest-probe",
    .run = serve_orders,
};

int probe_start(struct selftest_probe *probe, const char *operator_name, struct error *error)
{
    AUTO(free) char *tower = process_sibling("tower");
    int orders[2], answers[2];

    if (pipe2(orders, O_CLOEXEC) < 0 || pipe2(answers, O_CLOEXEC) < 0)
        return error_set(error, errno, "cannot make a pipe: %m");
    if (fork() == 0) {
        dup2(orders[0], STDIN_FILENO);
        dup2(answers[1], STDOUT_FILENO);
        execl(tower, tower, "run", "--quiet", "--operator", operator_name, "--workdir", "work",
              "--user", "65534", "--ro", tower, "--", tower, "selftest-probe", NULL);
        _exit(EXIT_FAILURE);
    }
    close(orders[0]);
    close(answers[1]);
    *probe = (struct selftest_probe){fdopen(orders[1], "w"), fdopen(answers[0], "r")};

    if (*probe_order(probe, "environment", "-").failure)
        return error_set(error, ECHILD, "`tower run` did not start a sandbox");
    return 0;
}

struct outcome probe_order(struct selftest_probe *probe, const char *verb, const char *subject)
{
    struct outcome outcome = {.failure = "the sandbox has ended", .reply = ""};

    fprintf(probe->orders, "%s %s\n", verb, subject);
    fflush(probe->orders);
    json_decref(probe->last);
    probe->last = json_loadf(probe->answers, JSON_DISABLE_EOF_CHECK, NULL);
    outcome.answered = json_unpack(probe->last, "[s, s]", &outcome.failure, &outcome.reply) == 0;
    if (slice_starts_with(slice_of(outcome.reply), SLICE("HTTP/1.1 ")))
        outcome.status = strtol(outcome.reply + strlen("HTTP/1.1 "), NULL, 10);
    return outcome;
}

void probe_stop(struct selftest_probe *probe)
{
    if (!probe->orders)
        return;
    fclose(probe->orders);
    while (fgetc(probe->answers) != EOF)
        continue;
    fclose(probe->answers);
    json_decref(probe->last);
    *probe = (struct selftest_probe){0};
}
