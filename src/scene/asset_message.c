#include "scene/asset_message.h"

#include "scene/guest.h"
#include "scene/plugin.h"

asset_request asset_request_for(const scene_asset *asset)
{
    const plugin *source = asset->renderer->plugin;
    asset_request request = {asset->index, asset->adaptive, source && source->guest, asset->working_folder};
    if (request.is_guest)
        request.element = source->guest->first.element;
    else
        request.element.renderer = source ? source->path : asset->renderer->callbacks.name;
    request.element.file = asset->path;
    request.element.options = asset->options;
    request.element.folder = asset->folder;
    return request;
}

bool asset_request_pass(message *both, asset_request *request, plait_error *error)
{
    if (!message_pass_release(both, error))
        return false;
    plait_element_desc *element = &request->element;
    PASS(both, request->index);
    PASS_FLAG(both, request->adaptive);
    PASS_FLAG(both, request->is_guest);
    PASS(both, element->timeout);
    const char **texts[] = {&request->working_folder, &element->file,   &element->renderer,
                            &element->options,        &element->folder, &element->python};
    for (int index = 0; index < COUNT_OF(texts); index++)
        message_pass_text(both, texts[index]);
    both->broken |= !request->working_folder || !element->renderer;
    return message_check(both, error);
}

void asset_facts_pass(message *both, asset_facts *facts)
{
    plait_asset *loaded = &facts->loaded;
    message_pass_text(both, &facts->name);
    message_pass_text(both, &facts->notes);
    message_pass_text(both, &loaded->kind);
    PASS(both, facts->flags);
    PASS(both, facts->margin);
    PASS(both, loaded->count);
    PASS(both, loaded->up);
    PASS(both, loaded->bounds);
    PASS(both, loaded->core);
    PASS(both, loaded->rest);
    PASS(both, loaded->device_bytes);
    PASS(both, loaded->picture_size);
    both->broken |= !facts->name || !loaded->kind || (unsigned)loaded->up > PLAIT_UP_PLUS_Z;
}
