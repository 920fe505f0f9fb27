#include "scene/scene_file.h"

static const char demo[] =
    "{\"camera\": {\"position\": [0.9, 1.45, 3.3], \"look_at\": [0, 1.0, 0], \"fov_y\": 50},"
    " \"background\": [0.05, 0.06, 0.11, 1],"
    " \"elements\": ["
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"sky\"}, \"layer\": \"land\"},"
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"meadow\"}, \"layer\": \"land\"},"
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"tree\"}, \"position\": [-2.9, 0, -2.4], \"scale\": 1.15,"
    "   \"layer\": \"land\"},"
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"tree\"}, \"position\": [1.9, 0, -4.6],"
    "   \"rotation\": [0, 0.3, 0, 0.95], \"layer\": \"land\"},"
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"plait\"}, \"position\": [0, 1.15, 0], \"layer\": "
    "\"plait\"},"
    "  {\"renderer\": \"crowd\", \"position\": [-1.2, 0, -8], \"scale\": 0.8,"
    "   \"options\": {\"count\": 81, \"wearables\": [\"hat\", \"halo\", \"backpack\", \"skirt\", \"baton\"]}},"
    "  {\"renderer\": \"particles\", \"position\": [1.45, 0.15, -0.6], \"options\": {\"count\": 4000}},"
    "  {\"renderer\": \"shape\", \"options\": {\"shape\": \"fireflies\"}, \"layer\": \"fireflies\"}]}";

bool plait_scene_add_demo(plait_scene *scene, plait_error *error)
{
    return scene_add_text(scene, demo, sizeof demo - 1, NULL, error);
}
