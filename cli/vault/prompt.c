#include "cli/vault/prompt.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>

#include "common/keys/keyfile.h"

#define TERMINAL_LINE_MAX 4095 /* termios(3): the rest of a longer line is dropped in silence. */
#define PASTE_GRACE_MS 100

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct termios original;

/* TCSAFLUSH drops what was typed and not read, which the shell would otherwise run. */
static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
}

static void restore_and_end(int number)
{
    restore_terminal();
    raise(number);
}

static void on_ending_signals(void (*handler)(int))
{
    for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++)
        sigaction(ending_signals[i],
                  &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESETHAND}, NULL);
}

/* Also says whether more lines came with it, as when a PEM file is pasted. */
static ssize_t read_hidden_line(const char *what, struct secret *line, bool *more)
{
    struct termios hidden = original;

    hidden.c_lflag = (hidden.c_lflag | ICANON) & ~(ECHO | ECHONL);
    on_ending_signals(restore_and_end);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
    fprintf(stderr, "%s (hidden): ", what);

    ssize_t len = read(STDIN_FILENO, line->bytes, line->len);
    *more = len > 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, PASTE_GRACE_MS) > 0;

    restore_terminal();
    on_ending_signals(SIG_DFL);
    fputc('\n', stderr);
    return len;
}

static int prompt(const char *what, struct secret **key, struct error *error)
{
    AUTO(secret_free) struct secret *line = secret_new(TERMINAL_LINE_MAX + 1);
    bool more;
    ssize_t len = read_hidden_line(what, line, &more);

    if (len > 0 && line->bytes[len - 1] == '\n')
        len--;
    if (len <= 0)
        return error_set(error, ENODATA, "nothing was entered, so nothing was changed");
    if (more || len >= TERMINAL_LINE_MAX)
        return error_set(error, EMSGSIZE,
                         "the prompt takes one line of less than 4 KiB; give this key with --file");
    *key = secret_copy(slice_head(secret_slice(line), len));
    return 0;
}

int read_key_input(const char *file, const char *what, struct secret **key, struct error *error)
{
    if (file && strcmp(file, "-") != 0)
        return keyfile_read(file, key, error);
    if (tcgetattr(STDIN_FILENO, &original) == 0)
        return prompt(what, key, error);
    return keyfile_read_fd(STDIN_FILENO, "standard input", key, error);
}
