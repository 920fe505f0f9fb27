#include "output/web/command.h"

bool web_parse_command(const char *text, size_t size, viewer_command *command)
{
    json_t *root = json_loadb(text, size, 0, NULL);
    json_t *numbers = NULL;
    const char *verb = "";
    int serial = 0;
    *command = (viewer_command){.element = -1};
    bool valid = json_unpack(root, "{ss s?i s?i s?o}", "do", &verb, "element", &command->element, "serial", &serial,
                             "with", &numbers) == 0 &&
                 json_array_size(numbers) <= MOST_NUMBERS;
    for (; valid && command->count < (int)json_array_size(numbers); command->count++) {
        const json_t *number = json_array_get(numbers, (size_t)command->count);
        command->numbers[command->count] = (float)json_number_value(number);
        valid = json_is_number(number);
    }
    snprintf(command->verb, sizeof command->verb, "%s", verb);
    command->serial = (uint32_t)serial;
    json_decref(root);
    return valid;
}
