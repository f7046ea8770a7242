/* The cheapest TCP work there is, to show what a pin adds to it. One process plays both ends, so
 * no wake-up hides the cost. Standard input is the listener, made outside the pinned cgroup.
 *
 *   churn connect COUNT    connects, accepts and closes
 *   churn bulk COUNT       sends and receives 64 KiB
 *
 * It prints the CPU time of one round in nanoseconds. */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct sockaddr_in listener;

static void open_pair(int *client, int *server)
{
    *client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(*client, (struct sockaddr *)&listener, sizeof(listener)) < 0)
        err(EXIT_FAILURE, "connect");
    *server = accept(STDIN_FILENO, NULL, NULL);
    if (*server < 0)
        err(EXIT_FAILURE, "accept");
}

static void churn_connections(long count)
{
    for (int client, server; count > 0; count--) {
        open_pair(&client, &server);
        close(server);
        close(client);
    }
}

static void churn_bytes(long count)
{
    static char block[65536];
    int client, server;

    open_pair(&client, &server);
    for (; count > 0; count--)
        if (send(client, block, sizeof(block), 0) != sizeof(block) ||
            recv(server, block, sizeof(block), MSG_WAITALL) != sizeof(block))
            err(EXIT_FAILURE, "transfer");
}

static double cpu_nanoseconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

int main(int argc, char **argv)
{
    socklen_t len = sizeof(listener);

    if (argc != 3 || getsockname(STDIN_FILENO, (struct sockaddr *)&listener, &len) < 0)
        errx(EXIT_FAILURE, "usage: churn connect|bulk COUNT <LISTENER");

    long count = strtol(argv[2], NULL, 10);
    double start = cpu_nanoseconds();
    (strcmp(argv[1], "bulk") == 0 ? churn_bytes : churn_connections)(count);
    printf("%.0f\n", (cpu_nanoseconds() - start) / (double)count);
    return 0;
}
