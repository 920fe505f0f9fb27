/* The desktop window. */
#include "viewer/viewer.h"

#include "base/clock.h"

#include <SDL.h>

#define TITLE_MS 500.0
#define ZOOM_PER_NOTCH 0.12f
#define HURRY 4.0f

typedef struct window {
    plait_viewer *viewer;
    bool started; /* SDL's video */
    SDL_Window *frame;
    SDL_Renderer *renderer;
    SDL_Texture *texture;
    SDL_Rect shown; /* where the picture lies in the window, in pixels */
    int texture_width;
    int texture_height;
    double polled_ms;
    double titled_ms;
    int titled_count;
} window;

#define send(self, name, ...)                                                                                          \
    plait_viewer_send((self)->viewer,                                                                                  \
                      &(viewer_command){name, -1, sizeof((float[]){__VA_ARGS__}) / sizeof(float), {__VA_ARGS__}})

static void send_size(window *self)
{
    int width = 0;
    int height = 0;
    SDL_GetRendererOutputSize(self->renderer, &width, &height);
    send(self, "resize", (float)width, (float)height);
}

static void close_window(void *context)
{
    window *self = context;
    if (self->renderer)
        SDL_DestroyRenderer(self->renderer);
    if (self->frame)
        SDL_DestroyWindow(self->frame);
    if (self->started)
        SDL_QuitSubSystem(SDL_INIT_VIDEO);
    free(self);
}

static bool start(window *self, plait_error *error)
{
    const plait_viewer_desc *desc = &self->viewer->desc;
    SDL_SetHint(SDL_HINT_NO_SIGNAL_HANDLERS, "1");
    /* Or SDL would settle for a driver that shows nothing. */
    SDL_SetHintWithPriority(SDL_HINT_VIDEODRIVER, "x11,wayland", SDL_HINT_DEFAULT);
    SDL_SetHintWithPriority(SDL_HINT_RENDER_SCALE_QUALITY, "linear", SDL_HINT_DEFAULT);
    SDL_SetHintWithPriority(SDL_HINT_VIDEO_ALLOW_SCREENSAVER, "1", SDL_HINT_DEFAULT);
    self->started = SDL_InitSubSystem(SDL_INIT_VIDEO) == 0;
    if (!self->started)
        return fail(error, "there is no display to open a window on (%s); try --web 8080", SDL_GetError());
    int width = desc->width ? desc->width * (desc->stereo ? 2 : 1) : DEFAULT_WIDTH;
    self->frame =
        SDL_CreateWindow("plait", SDL_WINDOWPOS_UNDEFINED, SDL_WINDOWPOS_UNDEFINED, width,
                         desc->height ? desc->height : DEFAULT_HEIGHT, SDL_WINDOW_RESIZABLE | SDL_WINDOW_ALLOW_HIGHDPI);
    self->renderer = self->frame ? SDL_CreateRenderer(self->frame, -1, 0) : NULL;
    if (!self->renderer)
        return fail(error, "can't open a window: %s", SDL_GetError());
    send_size(self);
    return true;
}

static void *open_window(plait_viewer *viewer, plait_error *error)
{
    window *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->viewer = viewer;
    if (start(self, error))
        return self;
    close_window(self);
    return NULL;
}

static void present(window *self)
{
    int width = 0;
    int height = 0;
    SDL_GetRendererOutputSize(self->renderer, &width, &height);
    SDL_SetRenderDrawColor(self->renderer, 0, 0, 0, 255);
    SDL_RenderClear(self->renderer);
    if (self->texture) {
        double scale = fmin((double)width / self->texture_width, (double)height / self->texture_height);
        self->shown.w = (int)lround(scale * self->texture_width);
        self->shown.h = (int)lround(scale * self->texture_height);
        self->shown.x = (width - self->shown.w) / 2;
        self->shown.y = (height - self->shown.h) / 2;
        SDL_RenderCopy(self->renderer, self->texture, NULL, &self->shown);
    }
    SDL_RenderPresent(self->renderer);
}

static bool show(void *context, plait_error *error)
{
    window *self = context;
    const viewer_picture *picture = &self->viewer->picture;
    if (picture->width != self->texture_width || picture->height != self->texture_height) {
        if (self->texture)
            SDL_DestroyTexture(self->texture);
        self->texture = SDL_CreateTexture(self->renderer, SDL_PIXELFORMAT_BGR888, SDL_TEXTUREACCESS_STREAMING,
                                          picture->width, picture->height);
        self->texture_width = picture->width;
        self->texture_height = picture->height;
    }
    if (!self->texture || SDL_UpdateTexture(self->texture, NULL, picture->pixels, 4 * picture->width) != 0)
        return fail(error, "can't show a picture of %dx%d: %s", picture->width, picture->height, SDL_GetError());
    present(self);
    return true;
}

static void take_key(window *self, SDL_Keysym key)
{
    plait_viewer *viewer = self->viewer;
    const char *verb = key.sym == SDLK_h                          ? "home"
                       : key.sym == SDLK_k                        ? "keyframe"
                       : key.sym == SDLK_p                        ? "screenshot"
                       : key.sym == SDLK_s && key.mod & KMOD_CTRL ? "save"
                                                                  : "";
    viewer_command command = {0};
    snprintf(command.verb, sizeof command.verb, "%s", verb);
    if (verb[0])
        plait_viewer_send(viewer, &command);
    if (key.scancode >= SDL_SCANCODE_1 && key.scancode < SDL_SCANCODE_1 + MODE_COUNT)
        send(self, "mode", (float)(key.scancode - SDL_SCANCODE_1));
    if (key.sym == SDLK_l)
        send(self, "layer", (float)(viewer->only_layer + 1));
    if (key.sym == SDLK_SPACE)
        send(self, "pause", viewer->paused ? 0.0f : 1.0f);
    if (key.sym == SDLK_F11)
        SDL_SetWindowFullscreen(
            self->frame, ~SDL_GetWindowFlags(self->frame) & SDL_WINDOW_FULLSCREEN ? SDL_WINDOW_FULLSCREEN_DESKTOP : 0);
    viewer->closed |= key.sym == SDLK_ESCAPE;
}

static void take_pointer(window *self, const SDL_Event *event)
{
    int height = 1;
    int pixels = 1;
    SDL_GetWindowSize(self->frame, NULL, &height);
    SDL_GetRendererOutputSize(self->renderer, NULL, &pixels);
    const SDL_MouseMotionEvent *motion = &event->motion;
    const SDL_MouseButtonEvent *button = &event->button;
    float right = (float)motion->xrel / (float)height;
    float down = (float)motion->yrel / (float)height;
    float density = (float)pixels / (float)height;
    if (event->type == SDL_MOUSEBUTTONDOWN && button->clicks == 2 && button->button == SDL_BUTTON_LEFT)
        send(self, "focus", (density * (float)button->x - (float)self->shown.x) / (float)self->shown.w,
             (density * (float)button->y - (float)self->shown.y) / (float)self->shown.h);
    if (event->type != SDL_MOUSEMOTION || !motion->state)
        return;
    if (motion->state & (SDL_BUTTON_RMASK | SDL_BUTTON_MMASK))
        send(self, "pan", right, down);
    else if (SDL_GetModState() & KMOD_SHIFT)
        send(self, "look", right, down);
    else
        send(self, "orbit", right, down);
}

static void take_event(window *self, const SDL_Event *event)
{
    switch (event->type) {
    case SDL_QUIT:
        self->viewer->closed = true;
        break;
    case SDL_WINDOWEVENT:
        if (event->window.event == SDL_WINDOWEVENT_SIZE_CHANGED)
            send_size(self);
        if (event->window.event == SDL_WINDOWEVENT_SIZE_CHANGED || event->window.event == SDL_WINDOWEVENT_EXPOSED)
            present(self);
        break;
    case SDL_KEYDOWN:
        if (!event->key.repeat)
            take_key(self, event->key.keysym);
        break;
    case SDL_MOUSEMOTION:
    case SDL_MOUSEBUTTONDOWN:
        take_pointer(self, event);
        break;
    case SDL_MOUSEWHEEL:
        send(self, "zoom", -ZOOM_PER_NOTCH * (float)event->wheel.y);
        break;
    case SDL_DROPFILE:
        plait_viewer_add_file(self->viewer, event->drop.file);
        SDL_free(event->drop.file);
        break;
    default:
        break;
    }
}

static void fly(window *self)
{
    const Uint8 *keys = SDL_GetKeyboardState(NULL);
    float seconds =
        (float)fmin((clock_ms() - self->polled_ms) / 1e3, 0.1) * (SDL_GetModState() & KMOD_SHIFT ? HURRY : 1.0f);
    self->polled_ms = clock_ms();
    int right = keys[SDL_SCANCODE_D] - keys[SDL_SCANCODE_A];
    int up = keys[SDL_SCANCODE_E] - keys[SDL_SCANCODE_Q];
    int back = keys[SDL_SCANCODE_S] - keys[SDL_SCANCODE_W];
    if ((right || up || back) && !(SDL_GetModState() & KMOD_CTRL))
        send(self, "fly", seconds * (float)right, seconds * (float)up, seconds * (float)back);
}

static void retitle(window *self)
{
    static const char *const modes[MODE_COUNT] = {"", " - depth", " - devices"};
    const plait_viewer *viewer = self->viewer;
    double passed_ms = clock_ms() - self->titled_ms;
    if (passed_ms < TITLE_MS || !viewer->has_frame)
        return;
    char rate[32] = "";
    char title[512];
    if (!viewer->picture.final)
        snprintf(rate, sizeof rate, " - %.0f fps", 1e3 * (viewer->fresh_count - self->titled_count) / passed_ms);
    bool one_layer = viewer->only_layer >= 0 && viewer->only_layer < viewer->frame.layer_count;
    snprintf(title, sizeof title, "plait%s%s%s%s%s", modes[viewer->mode], one_layer ? " - only " : "",
             one_layer ? viewer->frame.layers[viewer->only_layer].name : "", viewer->paused ? " - paused" : "", rate);
    SDL_SetWindowTitle(self->frame, title);
    self->titled_ms += passed_ms;
    self->titled_count = viewer->fresh_count;
}

static bool poll_events(void *context, plait_error *error)
{
    (void)error;
    SDL_Event event;
    while (SDL_PollEvent(&event))
        take_event(context, &event);
    fly(context);
    retitle(context);
    return true;
}

static bool is_watched(void *context)
{
    return !(SDL_GetWindowFlags(((window *)context)->frame) & SDL_WINDOW_MINIMIZED);
}

PLAIT_API const viewer_front plait_front = {FRONT_HEADER,        .open = open_window,      .close = close_window,
                                            .poll = poll_events, .is_watched = is_watched, .show = show};
