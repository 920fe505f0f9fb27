/* A grey sheet whose shade is the first byte of its file. While it is loaded, a locked marker lies beside that file. */
#include <plait/renderer.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct sheet {
    float shade;
    char marker[1024];
    int lock;
} sheet;

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)user;
    (void)error;
    sheet *self = asset->data = malloc(sizeof *self);
    FILE *file = fopen(request->path, "r");
    self->shade = (float)fgetc(file) / 255.0f;
    snprintf(self->marker, sizeof self->marker, "%s.XXXXXX", request->path);
    self->lock = mkostemp(self->marker, O_CLOEXEC);
    return fclose(file) == 0 && flock(self->lock, LOCK_EX) == 0;
}

static void unload(void *asset)
{
    unlink(((sheet *)asset)->marker);
    close(((sheet *)asset)->lock);
    free(asset);
}

static bool render(const plait_job *job, plait_error *error)
{
    (void)error;
    float shade = ((const sheet *)job->elements[job->element_count - 1].asset)->shade;
    for (const plait_target *target = job->targets; target < job->targets + job->view_count; target++)
        for (int y = target->image.rect.y; y < target->image.rect.y + target->image.rect.height; y++)
            for (int x = target->image.rect.x; x < target->image.rect.x + target->image.rect.width; x++)
                plait_store(&target->image, x, y, (plait_pixel){shade, shade, shade, 1.0f, 2.0f});
    return true;
}

const plait_renderer *plait_plugin(void)
{
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "ledger", .flags = PLAIT_MERGES,
                                            .load = load,          .unload = unload, .render = render};
    return &renderer;
}
