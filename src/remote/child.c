#include "remote/child.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/own_library.h"
#include "base/thread_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_MS 50
#define ENDING_MS 1000

enum {
    PASSED_COUNT = 1 + CHILD_MEMORY_COUNT,
    SETTING_COUNT = 4,
};

/* So that putting one in its place in the child can't close another. */
static int move_above_passed(int descriptor)
{
    int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, CHILD_SOCKET + PASSED_COUNT);
    if (descriptor >= 0)
        close(descriptor);
    return moved;
}

static bool open_descriptors(child *self, int *far_end, plait_error *error)
{
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    self->socket = socket_conduit_on(ends[0]);
    *far_end = move_above_passed(ends[1]);
    bool done = *far_end >= 0;
    for (int index = 0; index < CHILD_MEMORY_COUNT; index++) {
        int file = self->memory_files[index] =
            move_above_passed(memfd_create("plait-layers", MFD_CLOEXEC | MFD_ALLOW_SEALING));
        /* Reading past the end of a file that the child had cut short would crash plait. */
        done = done && file >= 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    }
    return done || fail(error, "can't start a process: %s", strerror(errno));
}

/* Ordinals count within the list that plait itself was given. */
static char *visible_gpu(int ordinal, plait_error *error)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list)
        return format_text(error, "CUDA_VISIBLE_DEVICES=%d", ordinal);
    for (; ordinal > 0 && strchr(list, ','); ordinal--)
        list = strchr(list, ',') + 1;
    return format_text(error, "CUDA_VISIBLE_DEVICES=%.*s", (int)strcspn(list, ","), list);
}

/* The first entries are allocated. */
static char **make_environment(int ordinal, plait_error *error)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **entries = allocate(SETTING_COUNT + count + 1, sizeof *entries, error);
    if (!entries)
        return NULL;
    entries[0] = visible_gpu(ordinal, error);
    entries[1] = format_text(error, "PLAIT_LIBRARY=%s", own_library_path());
    entries[2] = copy_text("PYTHONUNBUFFERED=1", error);
    /* CUDA's default. The queues that plait asks for would slow every start, and one device needs no more. */
    entries[3] = copy_text("CUDA_DEVICE_MAX_CONNECTIONS=8", error);
    for (size_t index = 0, kept = SETTING_COUNT; index < count; index++) {
        bool is_replaced = false;
        for (int setting = 0; setting < SETTING_COUNT && entries[setting]; setting++)
            is_replaced |= strncmp(environ[index], entries[setting], strcspn(entries[setting], "=") + 1) == 0;
        if (!is_replaced)
            entries[kept++] = environ[index];
    }
    return entries;
}

/* In a group of its own, so that Ctrl-C reaches only plait, and one signal ends all that the child starts. What it
 * prints goes with the errors, because plait's output may be JSON. */
static int spawn(child *self, int far_end, char **arguments, char **environment)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    for (int index = 0; index < PASSED_COUNT; index++)
        posix_spawn_file_actions_adddup2(&actions, index ? self->memory_files[index - 1] : far_end,
                                         CHILD_SOCKET + index);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int status = posix_spawnp(&self->process, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    self->process = status == 0 ? self->process : 0;
    return status;
}

child *child_start(const char *python, int ordinal, plait_error *error)
{
    child *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    int far_end;
    bool done = open_descriptors(self, &far_end, error);
    char *program = path_beside_library(python ? SCRIPT_LAUNCHER : "plait-child", error);
    char **environment = make_environment(ordinal, error);
    char *arguments[] = {(char *)python, program, NULL};
    done = done && program && environment;
    for (int index = 0; done && index < SETTING_COUNT; index++)
        done = environment[index] != NULL;
    int status = done ? spawn(self, far_end, arguments + !python, environment) : 0;
    if (status != 0)
        done = fail(error, "can't run %s: %s", python ? python : program, strerror(status));
    for (int index = 0; environment && index < SETTING_COUNT; index++)
        free(environment[index]);
    free(environment);
    free(program);
    if (far_end >= 0)
        close(far_end);
    if (done)
        return self;
    child_end(self);
    return NULL;
}

/* It is left unreaped, so that its group's number can't be given to another before that is signalled. The wait is
 * counted in steps, so that time in which plait was stopped does not count. */
static bool has_ended(const child *self, int wait_ms, siginfo_t *how)
{
    for (;; usleep(1000)) {
        *how = (siginfo_t){0};
        if (waitid(P_PID, (id_t)self->process, how, WEXITED | WNOHANG | WNOWAIT) != 0 || how->si_pid != 0)
            return true;
        if (wait_ms-- == 0)
            return false;
    }
}

void child_kill(child *self)
{
    if (!self->process)
        return;
    kill(-self->process, SIGKILL);
    kill(self->process, SIGKILL);
    while (waitpid(self->process, NULL, 0) < 0 && errno == EINTR) {
    }
    self->process = 0;
}

static receipt await_answer(child *self, message *answer, double timeout_ms, const atomic_bool *give_up,
                            plait_error *error)
{
    conduit *line = &self->socket.public;
    siginfo_t how;
    receipt got = NOT_YET;
    /* By steps, so that time for which plait itself was stopped does not count. */
    for (double left_ms = timeout_ms; got == NOT_YET && left_ms > 0.0 && !(give_up && *give_up); left_ms -= CHECK_MS) {
        got = line->receive(line, answer, clock_ms() + fmin(left_ms, CHECK_MS), error);
        /* A process that it forked may keep the socket open. */
        got = got == NOT_YET && has_ended(self, 0, &how) ? LOST : got;
    }
    return got;
}

bool child_ask(child *self, message *both, double timeout_ms, const atomic_bool *give_up, plait_error *error)
{
    if (!self->process)
        return fail(error, "its process has ended");
    receipt got =
        conduit_send(&self->socket.public, both, error) ? await_answer(self, both, timeout_ms, give_up, error) : LOST;
    if (got == RECEIVED)
        return true;
    siginfo_t how;
    if (got == NOT_YET && give_up && *give_up)
        error_set(error, false, "its process was ended before it answered");
    else if (got == NOT_YET)
        error_set(error, false,
                  "its process gave no answer in %.3g s, and was ended; if it is only slow, raise the element's "
                  "\"timeout\"",
                  timeout_ms / 1e3);
    else if (has_ended(self, ENDING_MS, &how) && how.si_code == CLD_EXITED)
        error_set(error, false, "its process exited with status %d", how.si_status);
    else if (how.si_pid != 0)
        error_set(error, false, "its process died of signal %d (%s)", how.si_status, strsignal(how.si_status));
    child_kill(self);
    return false;
}

void child_end(child *self)
{
    if (!self)
        return;
    message farewell = {0};
    siginfo_t how;
    message_begin(&farewell, MESSAGE_CLOSE);
    if (self->process && conduit_send(&self->socket.public, &farewell, NULL))
        has_ended(self, ENDING_MS, &how);
    message_free(&farewell);
    child_kill(self);
    for (int index = 0; index < PASSED_COUNT; index++) {
        int descriptor = index ? self->memory_files[index - 1] : self->socket.descriptor;
        if (descriptor >= 0)
            close(descriptor);
    }
    free(self);
}

/* The kernel's own signal for this follows the thread that started the child, and not its process. */
static void *watch_parent(void *unused)
{
    (void)unused;
    pid_t parent = getppid();
    struct pollfd hangup = {CHILD_SOCKET, POLLRDHUP};
    while (poll(&hangup, 1, 4 * CHECK_MS) <= 0 && getppid() == parent) {
    }
    kill(-getpid(), SIGKILL);
    return NULL;
}

bool child_follow_parent(plait_error *error)
{
    for (int index = 0; index < PASSED_COUNT; index++)
        if (fcntl(CHILD_SOCKET + index, F_SETFD, FD_CLOEXEC) != 0)
            return fail(error, "only plait itself starts this program");
    /* Its group is in the background of any terminal, where printing could otherwise stop it. */
    signal(SIGTTOU, SIG_IGN);
    pthread_t watcher;
    return thread_start(&watcher, watch_parent, NULL, "watching plait", error) && pthread_detach(watcher) == 0;
}
