/* survey_snapshot NAME TABLE_BITS SCALE: writes a generated radiance field in the current folder. */
#include "support/ngp_writer.h"

#include "base/file.h"

int main(int count, char **arguments)
{
    if (count != 4)
        return EXIT_FAILURE;
    ngp_recipe recipe = {NGP_STOCK, .size = (int)strtol(arguments[3], NULL, 10)};
    recipe.table_bits = (int)strtol(arguments[2], NULL, 10);
    ngp_sample sample = ngp_sample_create(recipe);
    test_path path = ngp_sample_write(&sample, "field", path_ends_with(arguments[1], ".ingp") ? NGP_GZIP : NGP_PLAIN);
    size_t size;
    void *bytes = file_read_all(path.text, SIZE_MAX / 2, &size, NULL);
    FILE *file = fopen(arguments[1], "wb");
    bool done = file && bytes && fwrite(bytes, 1, size, file) == size;
    done = file && fclose(file) == 0 && done;
    free(bytes);
    ngp_sample_free(&sample);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
