#include "output/video_pipe.h"

#include "base/memory.h"
#include "base/whole_file.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct video_pipe {
    char *path;
    whole_file file;
    pid_t encoder; /* 0 once it has ended */
    int pixels;    /* a socket, because a pipe would raise SIGPIPE in the caller's process */
    int log;
    plait_rect rect;
};

/* Each frame carries its size as a PAM header, so ffmpeg can start, or be found missing, before the first is drawn. */
static bool start_encoder(video_pipe *self, double fps, plait_error *error)
{
    char rate[32];
    int ends[2];
    snprintf(rate, sizeof rate, "%lld/1000", (long long)(fps * 1000.0 + 0.5));
    /* Players want even sides and the colours of HD video. */
    const char *filter =
        "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709:flags=accurate_rnd+full_chroma_int,format=yuv420p";
    /* Without -xerror, ffmpeg 5 ends with status 0 if the disk fills while it writes the last frames and the index. */
    // clang-format off
    const char *arguments[] = {
        "ffmpeg", "-loglevel", "error", "-xerror", "-y", "-f", "pam_pipe", "-framerate", rate, "-i", "pipe:0",
        "-vf", filter, "-c:v", "libx264", "-preset", "veryfast", "-crf", "17", "-colorspace", "bt709",
        "-color_primaries", "bt709", "-color_trc", "iec61966-2-1", "-movflags", "+faststart", "-f", "mp4",
        "/dev/stdout", NULL};
    // clang-format on
    self->log = memfd_create("ffmpeg", MFD_CLOEXEC);
    if (self->log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, "can't start ffmpeg: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(self->file.stream), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, self->log, STDERR_FILENO);
    int status = posix_spawnp(&self->encoder, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    self->pixels = ends[0];
    if (status == 0)
        return true;
    self->encoder = 0;
    return fail(error, "a video needs the ffmpeg program (%s); install it, or write pictures: -o out_%%04d.png",
                strerror(status));
}

video_pipe *video_open(const char *path, double fps, plait_error *error)
{
    video_pipe *self = allocate(1, sizeof *self, error);
    if (self && (self->path = copy_text(path, error)) && whole_file_open(&self->file, path, error)) {
        self->pixels = self->log = -1;
        if (start_encoder(self, fps, error))
            return self;
        video_close(self, false, NULL);
    } else if (self) {
        free(self->path);
        free(self);
    }
    error_prefix(error, "%s", path);
    return NULL;
}

static bool end_encoder(video_pipe *self, bool all_sent, plait_error *error)
{
    int status = 0;
    shutdown(self->pixels, SHUT_WR);
    while (waitpid(self->encoder, &status, 0) < 0 && errno == EINTR)
        continue;
    self->encoder = 0;
    if (status == 0 && all_sent)
        return true;
    char said[1024] = "";
    ssize_t length = pread(self->log, said, sizeof said - 1, 0);
    return fail(error, "ffmpeg failed: %.*s", length > 1 ? (int)length - 1 : (int)sizeof said,
                length > 1 ? said : "it gave no reason");
}

static bool send_all(const video_pipe *self, const char *bytes, size_t count)
{
    while (count > 0) {
        ssize_t sent = send(self->pixels, bytes, count, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        bytes += sent < 0 ? 0 : sent;
        count -= sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

bool video_add(video_pipe *self, const plait_image *image, plait_error *error)
{
    plait_rect rect = image->rect;
    if (!self->encoder || (self->rect.width && (rect.width != self->rect.width || rect.height != self->rect.height)))
        return fail(error, "%s: a video's frames must be of one size, and none can follow a failure", self->path);
    self->rect = rect;
    char header[128];
    int length =
        snprintf(header, sizeof header, "P7\nWIDTH %d\nHEIGHT %d\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n",
                 rect.width, rect.height);
    bool sent = send_all(self, header, (size_t)length);
    size_t rows = image->pitch == rect.width ? (size_t)rect.height : 1;
    for (size_t y = 0; sent && y < (size_t)rect.height; y += rows)
        sent = send_all(self, (const char *)image->color + 4 * y * (size_t)image->pitch, 4 * rows * (size_t)rect.width);
    return sent || end_encoder(self, false, error) || fail_in(error, "%s", self->path);
}

bool video_close(video_pipe *self, bool keep, plait_error *error)
{
    if (self->encoder && !keep)
        kill(self->encoder, SIGKILL);
    error = keep ? error : NULL;
    bool encoded = self->encoder ? end_encoder(self, true, error) : fail(error, "ffmpeg has failed");
    bool done = whole_file_close(&self->file, keep && encoded, encoded ? error : NULL) || !keep ||
                fail_in(error, "%s", self->path);
    if (self->pixels >= 0)
        close(self->pixels);
    if (self->log >= 0)
        close(self->log);
    free(self->path);
    free(self);
    return done;
}
