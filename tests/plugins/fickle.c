/* A flat sheet whose colour shows what reached it: the time through `update`, its code, and its process's GPU. The
 * option "fault" makes it take its process down, or fail and tell its crop and its sky. */
#include <plait/renderer.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const faults[] = {"none", "load", "update", "render", "exit", "hang", "tell", NULL};

typedef enum fickle_fault {
    FAULT_NONE,
    FAULT_LOAD,
    FAULT_UPDATE,
    FAULT_RENDER,
    FAULT_EXIT,
    FAULT_HANG,
    FAULT_TELL,
} fickle_fault;

static void strike(const void *asset, fickle_fault now)
{
    if (asset != &faults[now])
        return;
    if (now == FAULT_EXIT)
        _exit(3);
    if (now == FAULT_HANG)
        for (;;)
            pause();
    /* A sanitizer would catch it first. */
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)user;
    int fault = FAULT_NONE;
    if (!request->choice(request, "fault", faults, &fault, error))
        return false;
    *asset = (plait_asset){.data = (void *)&faults[fault], .kind = "sheets", .count = 7, .state_bytes = sizeof(float)};
    request->note(request, "the sheet is ironed");
    printf("a renderer may print\n");
    fflush(stdout);
    strike(asset->data, FAULT_LOAD);
    return true;
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    (void)error;
    strike(element->asset, FAULT_UPDATE);
    *(float *)element->state = (float)time;
    return true;
}

static bool render(const plait_job *job, plait_error *error)
{
    const plait_element *element = job->elements;
    if (element->asset == &faults[FAULT_TELL]) {
        const plait_environment *sky = job->lights->environment;
        snprintf(error->message, sizeof error->message, "crop %g %g, sky %.1f", element->crop.min[1],
                 element->crop.max[1], sky ? sky->diffuse[0][0] : 0.0f);
        return false;
    }
    for (fickle_fault now = FAULT_RENDER; now <= FAULT_HANG; now++)
        strike(element->asset, now);
    const char *row_microseconds = getenv("FICKLE_ROW_MICROSECONDS");
    if (row_microseconds)
        usleep((useconds_t)(job->targets[0].image.rect.height * strtol(row_microseconds, NULL, 10)));
    const char *gpu = getenv("CUDA_VISIBLE_DEVICES");
    plait_pixel pixel = {*(const float *)element->state, element->code_length ? element->code[0] : 0.0f,
                         gpu ? 0.1f * strtof(gpu, NULL) : 0.0f, 1.0f, 2.0f};
    for (const plait_target *target = job->targets; target < job->targets + job->view_count; target++)
        for (int y = target->image.rect.y; y < target->image.rect.y + target->image.rect.height; y++)
            for (int x = target->image.rect.x; x < target->image.rect.x + target->image.rect.width; x++)
                plait_store(&target->image, x, y, pixel);
    return true;
}

const plait_renderer *plait_plugin(void)
{
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "fickle", .load = load, .update = update,
                                            .render = render};
    return &renderer;
}
