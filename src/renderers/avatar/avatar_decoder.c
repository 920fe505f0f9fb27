/* Makes a renderer of a user's function from a code to Gaussians. */
#include "renderers/avatar/avatar_decoder.h"

#include "base/box_measures.h"
#include "formats/splat_batch.h"
#include "renderers/avatar/avatar_renderer.h"
#include "renderers/mesh/mesh_renderer.h"
#include "renderers/splat/splat_tensors.h"

#include <stdlib.h>

static const char *const decoder_options[] = {"drive", "start", "fps", "listen", "key", "relight", NULL};

void decoder_unload(void *asset)
{
    decoder_asset *self = asset;
    avatar_source_close(&self->source);
    avatar_takes_free(&self->takes);
    if (self->mesh.data)
        mesh_renderer.unload(self->mesh.data);
    free(self);
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    const kept_decoder *kept = user;
    if (request->path)
        return fail(error, "the decoder \"%s\" takes no file", kept->foreign.name);
    decoder_asset *self = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    *self = (decoder_asset){{.code_length = kept->foreign.code_length, .notes = kept->notes}, &kept->foreign};
    *asset = (plait_asset){self, "avatar", (uint64_t)kept->foreign.mesh.triangle_count, .bounds = kept->foreign.bounds,
                           .state_bytes = sizeof(decoder_state)};
    if (avatar_read_lighting(request, &self->lighting, error) &&
        avatar_source_load(&self->source, request, &self->takes, error) &&
        (kept->foreign.mesh.vertex_count == 0 || decoder_mesh_load(self, request, error)))
        return true;
    decoder_unload(self);
    return false;
}

static void close_workspace(const plait_device *where, void *pointer)
{
    decoder_workspace *work = pointer;
    if (work->foreign->close)
        work->foreign->close(work->foreign->user, where);
    fence_restore(&work->fence);
    avatar_stand_ins_close(&work->stand_ins, where);
    if (work->mesh_workspace)
        mesh_renderer.close(where, work->mesh_workspace);
    for (size_t index = 0; index < work->splats.count; index++)
        where->release(where, work->splats.items[index].memory);
    fence_free(&work->fence);
    free(work->splats.items);
    free(work->staging.items);
    free(work);
}

static bool open_workspace(void *user, const plait_device *where, void **pointer, plait_error *error)
{
    decoder_workspace *work = *pointer = allocate(1, sizeof *work, error);
    if (!work)
        return false;
    work->foreign = &((const kept_decoder *)user)->foreign;
    if (work->foreign->mesh.vertex_count ? mesh_renderer.open(NULL, where, &work->mesh_workspace, error)
                                         : avatar_stand_ins_open(&work->stand_ins, where, error))
        return true;
    free(work);
    return false;
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    return avatar_source_code(&((decoder_asset *)element->asset)->source, time, element->code, element->code_length,
                              ((decoder_state *)element->state)->code, error);
}

static plait_probe *probe(const plait_element *element)
{
    plait_probe *own = &((decoder_state *)element->state)->probe;
    vector_store(box_center(&element->bounds), own->center);
    return ((const decoder_asset *)element->asset)->lighting == AVATAR_PROBE ? own : NULL;
}

/* A polynomial's coefficients turn by the transpose of what turns its terms. */
static void turn_lights(const avatar_lights *lights, plait_decoder_input *input)
{
    avatar_axes turn = avatar_axes_orthonormal(avatar_axes_of(lights->to_world));
    vector_store(avatar_axes_turn(avatar_axes_transposed(turn), lights->sun_direction), input->sun_direction);
    vector_store(lights->sun_color, input->sun_color);
    for (int own = 0; own < ENVIRONMENT_TERMS; own++) {
        float terms[ENVIRONMENT_TERMS] = {0.0f};
        terms[own] = 1.0f;
        avatar_turn_transfer(terms, 1, turn, terms);
        for (int item = 0; item < 3 * ENVIRONMENT_TERMS; item++)
            input->diffuse[own][item % 3] += terms[item / 3] * lights->diffuse[item / 3][item % 3];
    }
}

bool decoder_call(const plait_job *job, const plait_element *element, plait_decoded *result, plait_error *error)
{
    decoder_workspace *work = job->workspace;
    const plait_decoder *foreign = work->foreign;
    const decoder_state *state = element->state;
    plait_decoder_input input = {job->device, state->code, foreign->code_length, element->index,
                                 job->time,   job->frame,  job->view_count};
    for (int eye = 0; eye < job->view_count; eye++)
        affine_point(element->to_object, job->cameras[eye].view.position, input.eyes[eye]);
    avatar_lights lights = avatar_lights_at(job, element, &state->probe);
    turn_lights(&lights, &input);
    *result = (plait_decoded){0};
    bool done = fence_begin(&work->fence, job->device, foreign->flags, error) &&
                foreign->decode(foreign->user, &input, result, error) &&
                fence_end(&work->fence, job->device, foreign->flags, error);
    if (!done)
        fence_restore(&work->fence);
    return done;
}

bool decoder_check_place(const tensor *result, const plait_device *where, plait_error *error)
{
    return result->gpu == TENSOR_ON_HOST || result->gpu == where->cuda_ordinal ||
           fail(error, "it is on cuda:%d; put it on the input's device, or say where the decoder runs", result->gpu);
}

static bool decode_element(decoder_workspace *work, const plait_job *job, int index, plait_error *error)
{
    const plait_device *where = job->device;
    plait_decoded result;
    splat_tensors source;
    if (!decoder_call(job, &job->elements[index], &result, error))
        return false;
    if (!splat_tensors_open(&result.splats, &source, error) || !decoder_check_place(&source.means, where, error))
        return fail_in(error, "what the decoder returned");
    splat_model *model = &work->stand_ins.models.items[index];
    *model = (splat_model){.count = source.count,
                           .node_count = source.count,
                           .chunk_count = (uint32_t)divide_up((int)source.count, SPLAT_CHUNK),
                           .degree = source.degree,
                           .antialias_variance = result.splats.antialiased ? SPLAT_USUAL_VARIANCE : 0.0f,
                           .centers = work->foreign->bounds};
    size_t plane_bytes = splat_model_plane_bytes(model);
    size_t bytes = plane_bytes + model->chunk_count * sizeof *model->chunks;
    bool is_staged = source.means.gpu == TENSOR_ON_HOST && where->kind != PLAIT_DEVICE_CPU;
    device_scratch *own = &work->splats.items[index];
    if (bytes == 0)
        return true;
    if (!scratch_reserve(own, where, bytes, error) || (is_staged && !array_resize(&work->staging, bytes, error)))
        return false;
    model->planes = (uint32_t *)own->memory;
    model->chunks = (splat_chunk_bounds *)(own->memory + plane_bytes);
    char *packed = is_staged ? work->staging.items : own->memory;
    return splat_tensors_pack(&source, where, (uint32_t *)packed, (splat_chunk_bounds *)(packed + plane_bytes),
                              error) &&
           (!is_staged || where->upload(where, own->memory, packed, bytes, error));
}

static bool render(const plait_job *job, plait_error *error)
{
    decoder_workspace *work = job->workspace;
    if (avatar_stand_ins_are_current(&work->stand_ins, job))
        return avatar_stand_ins_draw(&work->stand_ins, job, error);
    bool done = avatar_stand_ins_begin(&work->stand_ins, job, error) &&
                array_extend(&work->splats, (size_t)job->element_count, error);
    for (int index = 0; done && index < job->element_count; index++)
        done = decode_element(work, job, index, error);
    return done && avatar_stand_ins_draw(&work->stand_ins, job, error);
}

static bool check_decoder(const plait_decoder *decoder, plait_error *error)
{
    const plait_decoder_mesh *mesh = &decoder->mesh;
    const plait_box *box = &decoder->bounds;
    if (!decoder->decode || decoder->code_length < 0 || decoder->code_length > PLAIT_MAX_CODE)
        return fail_argument(error, "a decoder needs a `decode` callback, and a code of up to %d numbers",
                             PLAIT_MAX_CODE);
    if (box_is_empty(box) || !box_is_finite(box) || box_diagonal(box) == 0.0f)
        return fail_argument(error, "a decoder needs finite bounds, from low to high");
    if (mesh->vertex_count == 0 && mesh->triangle_count == 0)
        return true;
    bool valid = mesh->vertex_count > 0 && mesh->triangle_count > 0 && mesh->triangles && mesh->uvs;
    for (int axis = 0; axis < 2; axis++)
        valid &= mesh->texture_size[axis] > 0 && mesh->texture_size[axis] <= MESH_MAX_IMAGE_SIZE;
    for (size_t corner = 0; valid && corner < 3 * (size_t)mesh->triangle_count; corner++)
        valid = mesh->triangles[corner] < (uint32_t)mesh->vertex_count;
    for (size_t index = 0; valid && index < 2 * (size_t)mesh->vertex_count; index++)
        valid = fabsf(mesh->uvs[index]) < 1e6f;
    return valid ||
           fail_argument(
               error,
               "a decoder's mesh needs triangles of its vertices, finite uvs, and a texture of 1 to %d texels a side",
               MESH_MAX_IMAGE_SIZE);
}

bool avatar_adapt_decoder(const plait_decoder *decoder, const plait_notes *notes, plait_renderer *renderer,
                          plait_error *error)
{
    size_t triangle_bytes = (size_t)decoder->mesh.triangle_count * sizeof(uint32_t[3]);
    size_t uv_bytes = (size_t)decoder->mesh.vertex_count * sizeof(float[2]);
    kept_decoder *kept =
        check_decoder(decoder, error) ? allocate(1, sizeof *kept + triangle_bytes + uv_bytes, error) : NULL;
    if (!kept)
        return false;
    *kept = (kept_decoder){*decoder, notes};
    *renderer = (plait_renderer){PLAIT_RENDERER_HEADER,
                                 .name = decoder->name,
                                 .flags = (decoder->flags & (PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA)) | PLAIT_MERGES |
                                          PLAIT_CUTS,
                                 .options = decoder_options,
                                 .user = kept,
                                 .load = load,
                                 .unload = decoder_unload,
                                 .open = open_workspace,
                                 .close = close_workspace,
                                 .update = update,
                                 .render = render,
                                 .grow = avatar_stand_ins_grow,
                                 .probe = probe};
    if (uv_bytes > 0) {
        kept->foreign.mesh.triangles = memcpy(kept + 1, decoder->mesh.triangles, triangle_bytes);
        kept->foreign.mesh.uvs = memcpy((char *)(kept + 1) + triangle_bytes, decoder->mesh.uvs, uv_bytes);
        decoder_mesh_adapt(renderer);
    }
    return true;
}
