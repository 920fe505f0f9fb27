#include "cli/cli.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum exit_status {
    DONE = 0,
    FAILED = 1,
    WRONG_USAGE = 2,
};

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

/* With CUDA's default of 8 hardware queues, partitions of one GPU wait for each other, and so may a live view's slow
 * layers. More of them add 0.6 s to its start, which is most of the time of one picture. */
static void ask_for_queues(int count, char **arguments)
{
    const char *name = count > 0 ? arguments[0] : "";
    bool may_need = strcmp(name, "view") == 0 || strcmp(name, "bench") == 0 || strcmp(name, "selftest") == 0;
    for (int index = 1; index < count; index++) {
        const char *option = strchr(arguments[index], '=') ? arguments[index] : arguments[index - 1];
        may_need |= strncmp(option, "--devices", strlen("--devices")) == 0 && strchr(arguments[index], '/');
    }
    if (may_need)
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
}

static bool serves(const plait_cluster *cluster)
{
    return cluster && plait_cluster_rank(cluster) > 0;
}

/* Only --devices counts here, but a slip in it must not go unseen. */
static bool serve(command chosen, int count, char **arguments, plait_cluster *cluster, plait_error *error)
{
    options parsed;
    plait_error slip;
    chosen.least_inputs = 0;
    bool is_valid = parse_options(&chosen, count, arguments, &parsed, &slip);
    plait_serve_desc desc = {parsed.engine.devices, catch_interrupts(), is_valid ? NULL : &slip};
    return plait_cluster_serve(cluster, &desc, error);
}

static bool run(int count, char **arguments, plait_cluster *cluster, plait_error *error)
{
    if (count < 1 || is_help(arguments[0]) || strcmp(arguments[0], "help") == 0) {
        print_usage(count < 1 && !serves(cluster) ? stderr : stdout);
        error->bad_argument = true;
        return count >= 1;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        printf("plait %s\n", PLAIT_VERSION);
        return true;
    }
    int words = command_words(arguments[0]);
    if (words == 2 && (count < 2 || is_help(arguments[1]))) {
        print_usage(count < 2 && !serves(cluster) ? stderr : stdout);
        return count >= 2 || fail_argument(error, "avatar takes make, fit or send");
    }
    const command *chosen = find_command(arguments, error);
    if (!chosen)
        return false;
    for (int index = 1; index < count && strcmp(arguments[index], "--") != 0; index++)
        if (is_help(arguments[index])) {
            printf("plait %s %s\n%s\n\n", chosen->name, chosen->arguments, chosen->summary);
            print_options(chosen, stdout);
            return true;
        }
    if (serves(cluster))
        return serve(*chosen, count - words, arguments + words, cluster, error);
    options parsed;
    if (!parse_options(chosen, count - words, arguments + words, &parsed, error))
        return false;
    parsed.engine.cluster = cluster;
    return chosen->run(&parsed, error);
}

int main(int count, char **arguments)
{
    /* A limit on file size is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    plait_error error = {""};
    bool is_rank = plait_cluster_is_launched();
    /* Before the options are parsed, since MPI starts threads, and may start CUDA. */
    ask_for_queues(count - 1, arguments + 1);
    plait_cluster *cluster = is_rank ? plait_cluster_join(&error) : NULL;
    /* Rank 0 speaks for all, and its status is the job's. */
    bool is_quiet = serves(cluster) && freopen("/dev/null", "w", stdout);
    bool done = (cluster || !is_rank) && run(count - 1, arguments + 1, cluster, &error) &&
                ((fflush(stdout) == 0 && !ferror(stdout)) || fail(&error, "can't write the output"));
    if (!done && !is_quiet && error.message[0])
        printed_notes.receive(NULL, error.message);
    int status = done || is_quiet ? DONE : error.bad_argument ? WRONG_USAGE : FAILED;
    plait_cluster_leave(cluster, status);
    return status;
}
