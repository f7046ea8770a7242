/* The cheapest TCP work there is, to show what a pin adds to it. A child process is the server.
 * Standard input is its listener, made outside the pinned cgroup.
 *
 *   churn connect COUNT    connects, waits for the server to close, and closes
 *   churn bulk COUNT       sends that many MiB
 *
 * It prints the CPU time that both ends took for one of COUNT, in microseconds. */
#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[1 << 20];

static void serve(long connections, bool bulk)
{
    for (; connections > 0; connections--) {
        int peer = accept(STDIN_FILENO, NULL, NULL);

        if (peer < 0)
            err(EXIT_FAILURE, "accept");
        while (bulk && recv(peer, block, sizeof(block), 0) > 0)
            continue;
        close(peer);
    }
}

static void call(const struct sockaddr_in *server, long blocks)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (connect(fd, (const struct sockaddr *)server, sizeof(*server)) < 0)
        err(EXIT_FAILURE, "connect");
    for (long i = 0; i < blocks; i++)
        if (send(fd, block, sizeof(block), 0) != sizeof(block))
            err(EXIT_FAILURE, "send");
    if (blocks == 0 && recv(fd, block, 1, 0) != 0)
        err(EXIT_FAILURE, "recv");
    close(fd);
}

static double cpu_microseconds(int who)
{
    struct rusage used;

    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e6 +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    struct sockaddr_in server;
    socklen_t len = sizeof(server);
    int status;

    if (argc != 3 || getsockname(STDIN_FILENO, (struct sockaddr *)&server, &len) < 0)
        errx(EXIT_FAILURE, "usage: churn connect|bulk COUNT <LISTENER");

    bool bulk = strcmp(argv[1], "bulk") == 0;
    long count = strtol(argv[2], NULL, 10), connections = bulk ? 1 : count;
    double before = cpu_microseconds(RUSAGE_SELF);

    if (fork() == 0) {
        serve(connections, bulk);
        return 0;
    }
    for (long i = 0; i < connections; i++)
        call(&server, bulk ? count : 0);
    if (wait(&status) < 0 || status != 0)
        errx(EXIT_FAILURE, "the server failed");

    double used = cpu_microseconds(RUSAGE_SELF) - before + cpu_microseconds(RUSAGE_CHILDREN);
    printf("%f\n", used / (double)count);
    return 0;
}
