/* Runs a program that is trusted, but prints what an agent chose, as `docker compose logs` does. It
 * keeps the caller's keyboard and job. Only its output to a terminal takes another way. */
#pragma once

/* As process_run(). */
int escort_run(const char *const *argv);
