/* Opens tunnels from inside a sandbox, one after the other. Each sends the ClientHello that is on
 * standard input, waits for the server's byte, and closes.
 *
 *   dial proxy HOST PORT COUNT GATEWAY_PORT   by CONNECT
 *   dial captured HOST PORT COUNT             after one lookup
 *   dial lookup HOST PORT COUNT               each after a lookup of its own
 *
 * It prints the CPU time that it took in all, in microseconds. */
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void converse(int fd, const char *bytes, size_t len, char expected)
{
    char reply[256];

    if (send(fd, bytes, len, 0) < 0 || recv(fd, reply, sizeof(reply), 0) <= 0 || *reply != expected)
        errx(EXIT_FAILURE, "the run is void");
}

int main(int argc, char **argv)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *peer = NULL;
    char hello[4096], head[512];
    ssize_t hello_len = read(STDIN_FILENO, hello, sizeof(hello));
    struct timespec used;

    if (argc < 5 || hello_len <= 0)
        errx(EXIT_FAILURE,
             "usage: dial proxy|captured|lookup HOST PORT COUNT [GATEWAY_PORT] <HELLO");

    int by_proxy = strcmp(argv[1], "proxy") == 0, looks_up = strcmp(argv[1], "lookup") == 0;
    int head_len = snprintf(head, sizeof(head), "CONNECT %s:%s HTTP/1.1\r\n\r\n", argv[2], argv[3]);

    for (long count = strtol(argv[4], NULL, 10); count > 0; count--) {
        if (peer && looks_up)
            freeaddrinfo(peer);
        if ((!peer || looks_up) &&
            getaddrinfo(by_proxy ? "127.0.0.1" : argv[2], argv[by_proxy ? 5 : 3], &hints, &peer))
            errx(EXIT_FAILURE, "the name does not resolve");

        int fd = socket(peer->ai_family, SOCK_STREAM, 0);

        if (connect(fd, peer->ai_addr, peer->ai_addrlen) < 0)
            err(EXIT_FAILURE, "connect");
        if (by_proxy)
            converse(fd, head, head_len, 'H');
        converse(fd, hello, hello_len, '+');
        close(fd);
    }
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%f\n", (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3);
    return 0;
}
