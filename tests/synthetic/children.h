/* This process's children and what it holds open, for tests and benchmarks that do them harm. */
#pragma once

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Sends each the signal, unless that is 0, and returns how many there are, dead ones too. */
static inline int signal_children(int number)
{
    glob_t found = {0};
    int count = 0;
    glob("/proc/[0-9]*/stat", 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        char line[512] = "";
        FILE *file = fopen(found.gl_pathv[index], "re");
        const char *after_name = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        if (after_name && strtol(after_name + 4, NULL, 10) == getpid()) {
            kill((pid_t)strtol(line, NULL, 10), number);
            count++;
        }
        if (file)
            fclose(file);
    }
    globfree(&found);
    return count;
}

/* A crash, a hang and a kill, by turns. */
static inline int harmful_signal(int turn)
{
    return turn % 3 == 0 ? SIGSEGV : turn % 3 == 1 ? SIGSTOP : SIGKILL;
}

static inline int count_descriptors(void)
{
    glob_t found = {0};
    glob("/proc/self/fd/*", 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static inline int count_shared_blocks(void)
{
    char line[512];
    int count = 0;
    FILE *file = fopen("/proc/self/maps", "re");
    while (file && fgets(line, sizeof line, file))
        count += strstr(line, "plait-layers") != NULL;
    if (file)
        fclose(file);
    return count;
}

static inline double resident_mb(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) / 1e6 : 0.0;
}
