/* Layers reach the compositor's and the packer's kernels in uploaded lists, where a launch does not show them. So the
 * linker sends their calls through here. */
#include "mock_cuda/machine.h"

#include "layer/composite.h"
#include "layer/parcel.h"

__typeof__(compositor_run) __real_compositor_run;
__typeof__(packer_run) __real_packer_run;

static void check_pieces(const device *user, const layer_piece *pieces, size_t count, const char *name)
{
    ENTRY;
    for (const layer_piece *piece = pieces; !device_is_cpu(user) && piece < pieces + count; piece++)
        check_reach(user->public.cuda_ordinal, piece->parcel ? piece->parcel : piece->image.color, name);
}

bool __wrap_compositor_run(compositor *self, const composite_desc *desc, plait_error *error)
{
    check_pieces(self->device, desc->pieces, desc->piece_count, "the compositor");
    return __real_compositor_run(self, desc, error);
}

bool __wrap_packer_run(packer *self, layer_piece *pieces, size_t count, void *parcel, plait_error *error)
{
    check_pieces(self->device, pieces, count, "the packer");
    return __real_packer_run(self, pieces, count, parcel, error);
}
