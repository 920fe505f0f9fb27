#include "cli/cli.h"

#include <plait/avatar.h>

#include <inttypes.h>
#include <limits.h>

#define MOST_HIDDEN 4096

enum {
    MAKE_COUNT,
    MAKE_SPLATS,
};

static bool make(const options *given, plait_error *error)
{
    plait_make_desc desc = {given->inputs[0], given->own[MAKE_SPLATS], given->output};
    plait_avatar_info info;
    if (!own_count(given, MAKE_COUNT, INT_MAX, &desc.count, error) || !plait_avatar_make(&desc, &info, error))
        return false;
    print_text(stdout, desc.output);
    printf(": %d Gaussians, %d blend shapes, %d bones, %d clips; its code has %d numbers\n", info.gaussian_count,
           info.shape_count, info.bone_count, info.clip_count, info.code_length);
    return true;
}

enum {
    FIT_CODE,
    FIT_HIDDEN,
};

static bool fit(const options *given, plait_error *error)
{
    plait_fit_desc desc = {given->inputs[0], (const char *const *)given->inputs + 1, given->input_count - 1,
                           given->output};
    plait_fit_report report;
    if (!own_count(given, FIT_CODE, PLAIT_MAX_CODE, &desc.code_length, error) ||
        !own_count(given, FIT_HIDDEN, MOST_HIDDEN, &desc.hidden, error) || !plait_avatar_fit(&desc, &report, error))
        return false;
    if (given->given & OPTION_JSON) {
        print_json(json_pack("{si si si sf sf si sf sf sf}", "code_length", report.code_length, "fitted_frames",
                             report.fitted_frames, "held_frames", report.held_frames, "mean_error", report.mean_error,
                             "largest_error", report.largest_error, "pictures", report.picture_count, "mean_psnr",
                             report.mean_psnr, "least_psnr", report.least_psnr, "kbit_per_s", report.kbit_per_s));
        return true;
    }
    print_text(stdout, desc.output);
    printf(": a code of %d numbers, from %d frames; %.1f kbit/s at 72 Hz\n", report.code_length, report.fitted_frames,
           report.kbit_per_s);
    printf("on %d frames held out, Gaussians are off by %.3g mm (root mean square), and by %.3g mm at most\n",
           report.held_frames, 1e3 * report.mean_error, 1e3 * report.largest_error);
    printf("pictures of %d of them agree to %.1f dB on average, and to %.1f dB at least\n", report.picture_count,
           report.mean_psnr, report.least_psnr);
    return true;
}

enum {
    SEND_TO,
    SEND_KEY,
    SEND_DRIVE,
    SEND_ANIMATION,
    SEND_INPUT,
    SEND_TOKEN,
    SEND_RATE,
};

static bool send_codes(const options *given, plait_error *error)
{
    const char *const *own = given->own;
    if (!own[SEND_TO])
        return fail_argument(error, "say where the listener is, with --to [HOST:]PORT");
    plait_call_desc desc = {own[SEND_TO],        own[SEND_KEY],   given->inputs[0],        own[SEND_DRIVE],
                            own[SEND_ANIMATION], own[SEND_INPUT], .token = own[SEND_TOKEN]};
    int rate = 0;
    if (!own_count(given, SEND_RATE, INT_MAX, &rate, error))
        return false;
    desc.rate = rate;
    plait_call *call = plait_call_open(&desc, error);
    if (!call)
        return false;
    const volatile sig_atomic_t *interrupted = catch_interrupts();
    plait_call_report report = {0};
    bool done = true;
    while (done && !*interrupted && (given->frames == 0 || report.packets < (uint64_t)given->frames)) {
        const plait_call_report before = report;
        done = plait_call_step(call, error);
        plait_call_describe(call, &report);
        if (report.answered && !before.answered)
            note(&printed_notes, "the listener has answered");
        if (report.forged && !before.forged)
            note(&printed_notes, "a tracker's packets lack the token, so they are dropped");
    }
    plait_call_close(call);
    if (done)
        printf("sent %" PRIu64 " packets, of %.1f bytes with their headers\n", report.packets,
               (double)report.bytes / (double)(report.packets + !report.packets));
    return done &&
           (report.answered ||
            fail(error, "nobody answered at %s; is an element with \"listen\" being drawn there, with the same key?",
                 desc.to));
}

const command avatar_make_command = {
    .name = "avatar make",
    .arguments = "MODEL -o OUT",
    .summary = "turn a textured model into an avatar",
    .options = OPTION_OUTPUT,
    .own = {[MAKE_COUNT] = {0, "--count", "N", "about how many Gaussians (200000)"},
            [MAKE_SPLATS] = {0, "--splats", "FILE", "bind this capture, in the model's axes, to its skin instead"}},
    .least_inputs = 1,
    .most_inputs = 1,
    .run = make,
};

const command avatar_fit_command = {
    .name = "avatar fit",
    .arguments = "AVATAR [TAKE...] -o OUT",
    .summary = "learn an encoder and a decoder from its motion",
    .options = OPTION_OUTPUT | OPTION_JSON,
    .own = {[FIT_CODE] = {0, "--code", "N", "the code's length, up to 512 (as long as it takes to lose nothing)"},
            [FIT_HIDDEN] = {0, "--hidden", "N", "make the decoder a network with this many hidden units"}},
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = fit,
};

const command avatar_send_command = {
    .name = "avatar send",
    .arguments = "AVATAR --to PORT",
    .summary = "call an element that listens",
    .options = OPTION_FRAMES,
    .own = {[SEND_TO] = {0, "--to", "[HOST:]PORT", "the listener; on loopback, unless HOST says otherwise"},
            [SEND_KEY] = {0, "--key", "FILE", "the key that both ends share, which is needed beyond loopback"},
            [SEND_DRIVE] = {0, "--drive", "FILE",
                            "an expression file, a Live Link Face take, a glTF clip or .npy codes"},
            [SEND_ANIMATION] = {0, "--animation", "NAME", "one of the avatar's clips"},
            [SEND_INPUT] = {0, "--input", "LIST",
                            "live trackers: vmc, livelink or a port, each with an optional @ADDRESS"},
            [SEND_TOKEN] = {0, "--token", "FILE", "the token that a tracker on another machine must carry"},
            [SEND_RATE] = {0, "--rate", "N", "packets in a second (72)"}},
    .least_inputs = 1,
    .most_inputs = 1,
    .run = send_codes,
};
