#include "base/clock.h"
#include "cli/cli.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#define DEFAULT_FPS 30.0
#define ORBIT_SECONDS 6.0

enum {
    BAR_COLUMNS = 30
};

typedef struct shoot {
    const options *given;
    session work;
    double fps;
    int count;
    int width; /* as rendered, before supersampling reduces it */
    int height;
} shoot;

static void show_progress(int done, int count, double start_ms)
{
    if (count < 2 || !isatty(STDERR_FILENO))
        return;
    char bar[BAR_COLUMNS + 1] = "";
    memset(bar, '.', BAR_COLUMNS);
    memset(bar, '#', (size_t)((long)done * BAR_COLUMNS / count));
    int left = (int)ceil((clock_ms() - start_ms) / 1e3 * (count - done) / done);
    fprintf(stderr, "\r[%s] %d of %d, %d:%02d left\033[K%s", bar, done, count, left / 60, left % 60,
            done == count ? "\n" : "");
}

/* What the options leave open follows from the path. */
static bool plan(shoot *self, plait_error *error)
{
    const options *given = self->given;
    plait_view first = self->work.views[0];
    if (given->given & OPTION_ORBIT) {
        self->work.path = plait_path_orbit(self->work.scene, given->width, given->height, ORBIT_SECONDS, error);
        if (!self->work.path)
            return false;
    } else if (self->work.path && !(given->given & OPTION_SIZE)) {
        plait_path_views(self->work.path, 0.0, 0, 0, 1, &first);
    }
    double seconds = self->work.path ? plait_path_seconds(self->work.path) : 0.0;
    double count = given->frames     ? given->frames
                   : seconds > 0.0   ? round(seconds * self->fps) + !(given->given & OPTION_ORBIT)
                   : self->work.path ? plait_path_count(self->work.path)
                                     : 1;
    self->count = (int)fmin(fmax(count, 1.0), MOST_FRAMES);
    self->width = first.width * given->supersample;
    self->height = first.height * given->supersample;
    return (self->width <= PLAIT_MAX_VIEW_SIZE && self->height <= PLAIT_MAX_VIEW_SIZE) ||
           fail_argument(error, "supersampled, it would be %dx%d, and each side must be at most %d", self->width,
                         self->height, PLAIT_MAX_VIEW_SIZE);
}

static bool record(shoot *self, plait_film *film, plait_error *error)
{
    session *work = &self->work;
    /* An orbit stops one step short of its start, so that it loops. */
    double steps = fmax(self->count - !(self->given->given & OPTION_ORBIT), 1.0);
    double start_ms = clock_ms();
    plait_scene_views(work->scene, self->width, self->height, work->view_count, work->views);
    for (int number = 0; number < self->count; number++) {
        plait_frame frame;
        if (work->path)
            plait_path_views(work->path, number / steps, self->width, self->height, work->view_count, work->views);
        if (!session_render(work, self->given, (plait_frame_desc){.time = number / self->fps}, &frame, error) ||
            !plait_film_add(film, &frame, error))
            return false;
        show_progress(number + 1, self->count, start_ms);
    }
    return true;
}

static bool run(const options *given, plait_error *error)
{
    bool travels = given->given & (OPTION_ORBIT | OPTION_CAMERAS);
    if (!given->output)
        return fail_argument(error, "say where the picture goes: -o out.png");
    if (given->given & OPTION_ORBIT && given->cameras)
        return fail_argument(error, "give --orbit or --cameras, not both");
    shoot self = {.given = given, .fps = given->fps > 0.0 ? given->fps : DEFAULT_FPS};
    /* Before the scene, so that a slip in the output's name does not wait for a large file. */
    plait_film *film =
        plait_film_open(&(plait_film_desc){.path = given->output,
                                           .frame_count = travels && !given->frames ? INT_MAX : given->frames,
                                           .fps = self.fps,
                                           .supersample = given->supersample},
                        error);
    if (!film)
        return false;
    bool done = session_open(&self.work, given, error) && plan(&self, error) && record(&self, film, error);
    done = plait_film_close(film, done, error) && done;
    return session_close(&self.work, done, error);
}

const command render_command = {
    .name = "render",
    .arguments = "INPUT... -o OUT",
    .summary = "draw a picture, numbered pictures or a video",
    .options = OPTIONS_FOR_RENDERING | OPTION_UP | OPTION_OUTPUT | OPTION_FRAMES | OPTION_FPS | OPTION_ORBIT |
               OPTION_CAMERAS | OPTION_SUPERSAMPLE,
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = run,
};
