/* load-bpf OBJECT...: loads each as tower-agent would, and prints a line for it. Attaches nothing.
 */
#include <stdio.h>

#include "agent/bpf/load.h"
#include "common/files/file.h"

int main(int argc, char **argv)
{
    libbpf_set_print(NULL);
    for (int i = 1; i < argc; i++) {
        AUTO(buffer_release) struct buffer bytes = {0};
        struct bpf_object *object = NULL;
        struct error error = {.message = "cannot be read"};
        int r = file_read(argv[i], SIZE_MAX / 2, &bytes)
                    ?: load_object(buffer_slice(&bytes), NULL, NULL, &object, &error);

        printf("%s: %s\n", argv[i], r == 0 ? "loaded" : error.message);
        bpf_object__close(object);
    }
    return 0;
}
