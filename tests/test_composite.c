/* Compositing against a brute-force sort of each pixel, on seeded random layers. */
#include "support/test_devices.h"

#include "layer/composite.h"
#include "layer/parcel.h"

enum {
    WIDTH = 150,
    HEIGHT = 70,
    MOST_LAYERS = IS_SANITIZED ? 40 : 300,
};

typedef struct stack {
    plait_image layers[MOST_LAYERS];
    int count;
    plait_format format;
    float background[4];
} stack;

static const plait_rect whole = {0, 0, WIDTH, HEIGHT};

/* Few distinct depths, so that ties are common; some samples opaque, some empty, some pure light. */
static plait_pixel random_pixel(uint64_t *seed, float most_alpha)
{
    uint32_t kind = random_bits(seed) % 16;
    float alpha = kind == 0 && most_alpha >= 1.0f ? 1.0f : random_between(seed, 0.0f, most_alpha);
    float scale = kind >= 1 && kind <= 3 ? 0.0f : alpha;
    float red = random_between(seed, 0.0f, scale);
    float green = random_between(seed, 0.0f, scale);
    return (plait_pixel){red, green, scale - red, kind == 4 ? 0.0f : scale,
                         (float)(1 + random_bits(seed) % 12) * 0.25f};
}

/* Every layer has the pixel (40, 20). */
static void fill_stack(stack *made, int count, plait_format format, uint64_t seed)
{
    made->count = count;
    made->format = format;
    for (int index = 0; index < count; index++) {
        int left = (int)(random_bits(&seed) % 41);
        int top = (int)(random_bits(&seed) % 21);
        int right = 41 + (int)(random_bits(&seed) % (count > 20 ? 8 : WIDTH - 40));
        plait_rect rect = rect_from_edges(left, top, right, 21 + (int)(random_bits(&seed) % (HEIGHT - 20)));
        plait_image *layer = &made->layers[index];
        *layer = host_image(rect, format);
        for (int y = rect.y; y < rect.y + rect.height; y++)
            for (int x = rect.x; x < rect.x + rect.width; x++)
                plait_store(layer, x, y, random_pixel(&seed, count > 20 ? 0.02f : 1.0f));
    }
}

static void free_stack(const stack *made)
{
    for (int index = 0; index < made->count; index++)
        free(made->layers[index].color);
}

static void brute_force(const stack *made, int x, int y, double result[5])
{
    plait_pixel sorted[MOST_LAYERS];
    int count = 0;
    for (int index = 0; index < made->count; index++) {
        if (!rect_contains(made->layers[index].rect, x, y))
            continue;
        plait_pixel pixel = plait_fetch(&made->layers[index], x, y);
        int place = count++;
        for (; place > 0 && sorted[place - 1].depth > pixel.depth; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = pixel;
    }
    double shown = 1.0;
    memset(result, 0, 5 * sizeof *result);
    for (const plait_pixel *pixel = sorted; pixel < sorted + count; pixel++) {
        const double values[5] = {pixel->red, pixel->green, pixel->blue, pixel->alpha, pixel->alpha * pixel->depth};
        for (int channel = 0; channel < 5; channel++)
            result[channel] += shown * values[channel];
        shown *= 1.0 - pixel->alpha;
    }
    result[4] = result[3] > 0.0 ? result[4] / result[3] : NAN;
    for (int channel = 0; channel < 4; channel++)
        result[channel] += shown * made->background[channel];
}

static void assert_matches(const stack *made, const plait_image *result)
{
    static const double tolerances[] = {0.51 / 255, 1e-3, 2e-5};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            double expected[5];
            brute_force(made, x, y, expected);
            plait_pixel got = plait_fetch(result, x, y);
            const float values[4] = {got.red, got.green, got.blue, got.alpha};
            for (int channel = 0; channel < 4; channel++)
                assert_near(values[channel], made->format ? expected[channel] : fmin(expected[channel], 1.0),
                            tolerances[made->format]);
            if (!isnan(expected[4]))
                assert_near(got.depth, expected[4], made->format == PLAIT_FORMAT_FLOAT ? 2e-5 : 2e-3);
        }
}

typedef enum journey {
    AS_IMAGES,
    PACKED,
    HALF_PACKED,  /* the first half of the layers */
    IN_OUTPUT,    /* the middle layer was drawn there */
    HALF_THINNED, /* the first half of the layers, as on a device that has only those */
    ALL_THINNED,
} journey;

static size_t filled_pixels(const device *own, const layer_piece *pieces, int count)
{
    size_t filled = 0;
    for (const layer_piece *piece = pieces; piece < pieces + count; piece++) {
        plait_image copy = host_image(piece->image.rect, piece->image.format);
        copy_from_device(own, copy.color, piece->image.color, image_bytes(copy.rect, copy.format));
        for (size_t index = 0; index < (size_t)copy.pitch * (size_t)copy.rect.height; index++)
            filled += sample_load(copy.color, copy.depth, copy.format, index).key != NO_SAMPLE;
        free(copy.color);
    }
    return filled;
}

static void thin(compositor *work, layer_piece *pieces, int count, int all_count, const plait_image *output)
{
    plait_error error;
    uint16_t layer_counts[(WIDTH / PLAIT_TILE + 1) * (HEIGHT / PLAIT_TILE + 1)] = {0};
    for (int tile = 0; tile < COUNT_OF(layer_counts); tile++) {
        plait_rect square = tile_rect(tile % plait_tile_count(WIDTH), tile / plait_tile_count(WIDTH), PLAIT_TILE);
        for (int index = 0; index < all_count; index++)
            layer_counts[tile] += !rect_is_empty(rect_intersect(square, pieces[index].place.rect));
    }
    size_t before = filled_pixels(work->device, pieces, count);
    composite_desc desc = {pieces, (size_t)count, output, 1, .layer_counts = layer_counts};
    assert_ok(compositor_run(work, &desc, &error), error);
    assert_in_range(filled_pixels(work->device, pieces, count), 1, before - 1);
}

static void check_stack(const device *own, const stack *made, journey way)
{
    plait_error error;
    static layer_piece pieces[MOST_LAYERS];
    void *memories[MOST_LAYERS + 1] = {0};
    for (int index = 0; index < made->count; index++) {
        pieces[index] =
            (layer_piece){{made->layers[index].rect}, index, .image = image_to_device(own, &made->layers[index])};
        memories[index] = pieces[index].image.color;
    }
    plait_image result = host_image(whole, made->format);
    memset(result.color, 0x3c, image_bytes(whole, made->format));
    const plait_image *middle = &made->layers[made->count / 2];
    if (way == IN_OUTPUT)
        image_copy_rect(&result, middle, middle->rect);
    plait_image output = image_to_device(own, &result);
    if (way == IN_OUTPUT)
        pieces[made->count / 2].image = output;
    compositor work = {.device = own};
    packer packing = {.device = own};
    if (way >= HALF_THINNED)
        thin(&work, pieces, way == ALL_THINNED ? made->count : made->count / 2, made->count, &output);
    if (way == PACKED || way == HALF_PACKED) {
        size_t count = (size_t)(way == PACKED ? made->count : made->count / 2);
        size_t room = parcel_room(pieces, count);
        void *parcel = memories[made->count] = own->backend->allocate(room, &error);
        assert_ok(parcel && packer_run(&packing, pieces, count, parcel, &error), error);
        pieces_point_to_parcel(pieces, count, parcel, (uint32_t)(room / 4));
    }
    composite_desc desc = {pieces, (size_t)made->count, &output, 1};
    memcpy(desc.background, made->background, sizeof desc.background);
    assert_ok(compositor_run(&work, &desc, &error), error);
    copy_from_device(own, result.color, output.color, image_bytes(whole, made->format));
    assert_ok(compositor_check(&work, &error), error);
    assert_matches(made, &result);
    compositor_free(&work);
    packer_free(&packing);
    for (int index = 0; index <= made->count; index++)
        own->backend->release(memories[index]);
    own->backend->release(output.color);
    free(result.color);
}

static void test_any_number_of_layers(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    const int counts[] = {0, 1, 2, 4, 5, 9, MOST_LAYERS};
    for (int trial = 0; trial < 3 * COUNT_OF(counts); trial++) {
        stack made = {.background = {0.0f}};
        if (trial % 2)
            memcpy(made.background, (const float[]){0.1f, 0.3f, 0.2f, 0.5f}, sizeof made.background);
        fill_stack(&made, counts[trial / 3], (plait_format)(trial % 3), (uint64_t)trial);
        check_stack(own, &made, AS_IMAGES);
        if (made.format != PLAIT_FORMAT_FLOAT && made.count > 0)
            check_stack(own, &made, PACKED);
        if (made.format != PLAIT_FORMAT_FLOAT && made.count > 1)
            check_stack(own, &made, HALF_PACKED);
        free_stack(&made);
    }
    close_test_device(&list);
}

static void test_thinning_sends_less_and_keeps_the_picture(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    for (int trial = 0; trial < 12; trial++) {
        stack made = {.background = {0.0f}};
        fill_stack(&made, 4 + trial / 3 * 2, (plait_format)(trial % 3), 100 + (uint64_t)trial);
        check_stack(own, &made, HALF_THINNED);
        check_stack(own, &made, ALL_THINNED);
        free_stack(&made);
    }
    close_test_device(&list);
}

/* From that row down, its samples stay as they are. */
static void make_opaque(const plait_image *layer, int end_row)
{
    for (int y = layer->rect.y; y < min_int(end_row, layer->rect.y + layer->rect.height); y++)
        for (int x = layer->rect.x; x < layer->rect.x + layer->rect.width; x++) {
            plait_pixel pixel = plait_fetch(layer, x, y);
            pixel.alpha = 1.0f;
            plait_store(layer, x, y, pixel.red > 0.1f ? pixel : (plait_pixel){0});
        }
}

static void test_opaque_layers_alone_and_among_others(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    for (int trial = 0; trial < 24; trial++) {
        stack made = {.background = {0.0f, 0.0f, 0.0f, trial / 12 ? 0.5f : 0.0f}};
        fill_stack(&made, trial % 2 ? 12 : 3, PLAIT_FORMAT_BYTE, 200 + (uint64_t)trial);
        for (int index = 0; index < (trial / 2 % 2 ? made.count / 3 : made.count); index++)
            make_opaque(&made.layers[index], trial % 12 < 8 ? HEIGHT : 40);
        for (journey way = AS_IMAGES; way <= IN_OUTPUT; way++)
            check_stack(own, &made, way);
        free_stack(&made);
    }
    close_test_device(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_any_number_of_layers),
        DEVICE_TESTS(test_opaque_layers_alone_and_among_others),
        DEVICE_TESTS(test_thinning_sends_less_and_keeps_the_picture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
