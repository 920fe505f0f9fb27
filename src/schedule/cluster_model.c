#include "schedule/cluster_model.h"

#include <math.h>

/* Every rank then waits for the slowest, which the model does not see. */
#define EXCHANGE_GAIN 0.85f

float direct_frame_ms(const cluster_load *load)
{
    /* Sending overlaps the rendering, but for the last band of the last rank to finish. */
    float link_ms = load->layer_bytes / load->bytes_per_ms;
    return fmaxf(load->render_ms + link_ms / (float)load->rank_count, 1.0f / (1.0f / load->alone_ms + 1.0f / link_ms));
}

float exchanged_frame_ms(const cluster_load *load)
{
    float owner_count = (float)(load->rank_count - 1);
    return load->render_ms + (load->layer_bytes / load->bytes_per_ms + load->merge_ms) / owner_count +
           load->merged_bytes / load->bytes_per_ms;
}

bool exchange_gains(const cluster_load *load)
{
    return load->rank_count > 2 && exchanged_frame_ms(load) < EXCHANGE_GAIN * direct_frame_ms(load);
}
