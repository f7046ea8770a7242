#include "vaultd/unsealer.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "common/files/file.h"

#define MAX_RECORD (64 * 1024)
#define TPM_PATIENCE_SECONDS 20

struct unsealer_answer {
    int status;
    uint8_t root[KEY_SIZE];
    struct error error;
};

static __attribute__((noreturn)) void serve_once(int fd, struct root_source instead)
{
    struct buffer text = {0};
    struct unsealer_answer answer = {0};
    struct secret *root = NULL;

    if (file_read_fd(fd, MAX_RECORD, &text) < 0 || buffer_len(&text) == 0)
        _exit(EXIT_FAILURE);

    alarm(TPM_PATIENCE_SECONDS);
    answer.status =
        root_unseal(json_loads(buffer_string(&text), 0, NULL), instead, &root, &answer.error);
    if (answer.status == 0)
        memcpy(answer.root, root->bytes, KEY_SIZE);
    file_write_all(fd, (struct slice){(char *)&answer, sizeof(answer)});
    explicit_bzero(&answer, sizeof(answer));
    secret_free(root);
    _exit(EXIT_SUCCESS);
}

int unsealer_start(struct unsealer *unsealer, struct root_source instead, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, errno, "cannot make a socket pair: %m");

    *unsealer = (struct unsealer){.pid = fork(), .fd = ends[0]};
    if (unsealer->pid == 0) {
        close(ends[0]);
        serve_once(ends[1], instead);
    }
    auto_close(&ends[1]);
    return unsealer->pid < 0 ? error_set(error, errno, "cannot fork: %m") : 0;
}

static int ask(int fd, const json_t *record, struct secret **root, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(secret_free) struct secret *reply = secret_new(sizeof(struct unsealer_answer));
    const struct unsealer_answer *answer = (const void *)reply->bytes;

    json_append(&text, record);
    if (file_write_all(fd, buffer_slice(&text)) < 0 || shutdown(fd, SHUT_WR) < 0 ||
        recv(fd, reply->bytes, reply->len, MSG_WAITALL) != (ssize_t)reply->len)
        return error_set_code(error, ETIMEDOUT, "no_tpm", "the TPM gave no answer in %d seconds",
                              TPM_PATIENCE_SECONDS);

    if (answer->status == 0)
        *root = secret_copy(BYTES_OF(answer->root));
    else
        *error = answer->error;
    return answer->status;
}

int unsealer_finish(struct unsealer *unsealer, const json_t *record, struct secret **root,
                    struct error *error)
{
    int r = record ? ask(unsealer->fd, record, root, error)
                   : error_set_code(error, ENOKEY, "not_enrolled",
                                    "there is no root key yet; run `tower init`");

    auto_close(&unsealer->fd);
    waitpid(unsealer->pid, NULL, 0);
    return r;
}
