/* The BPF wall of a pin: links on its cgroup or tc filters on its interface, and its policy. */
#pragma once

#include "agent/bpf/programs.h"
#include "agent/pin/pin.h"

/* Makes the kernel match the pin. What is right stays, and what is not goes only after its
 * successor is attached. */
int bpf_wall_raise(const struct programs *programs, struct pin *pin, struct error *error);

/* Whether it differs from what was raised. If so, `change` says how. */
bool bpf_wall_changed(const struct programs *programs, struct pin *pin, struct error *change);

/* The links that the pin holds enforce until it is freed or bpf_wall_let_go() is called. */
void bpf_wall_lower(const struct programs *programs, struct pin *pin);
void bpf_wall_let_go(struct pin *pin);

/* All its drops since the wall was first raised. */
int bpf_wall_count(const struct programs *programs, const struct pin *pin, uint64_t *drops);

/* Takes the descriptions of all pins' drops so far out of the kernel. */
void bpf_take_drops(const struct programs *programs,
                    void (*take)(const struct tower_drop *drop, uint64_t count, void *context),
                    void *context);
