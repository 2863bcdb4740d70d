// The maps for benchmarks' standard clients, in the format of a user's own.
#include "serve/map.h"

#include <string.h>

#define JSON(...) #__VA_ARGS__

// clang-format off
// Both clients send position, axis-angle and two fingers. The rules cover the original HDF5 files,
// LeRobot's copies with those 8 numbers, and the conversion that joins all 21.
static const char libero[] = JSON({
    "inputs": [
        {"to": ["*eye_in_hand*", "*wrist*", "*image2"],
         "from": ["observation/wrist_image", "images/wrist"]},
        {"to": ["*agentview*", "image", "*.image"],
         "from": ["observation/image", "images/agentview"]},
        {"to": ["state", "*.state"], "from": ["observation/state", "states"], "size": 8,
         "columns": [0, 1, 2, 3, 4, 5, 6, 7]},
        {"to": ["state", "*.state"], "from": ["observation/state", "states"], "size": 8,
         "columns": [0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5, 6, 7,
                     null, null, null, null, null, null, null]},
        {"to": ["*ee_pos", "*eef_pos"], "from": ["observation/state", "states"], "size": 8,
         "columns": [0, 1, 2]},
        {"to": ["*ee_ori"], "from": ["observation/state", "states"], "size": 8,
         "columns": [3, 4, 5]},
        {"to": ["*ee_states"], "from": ["observation/state", "states"], "size": 8,
         "columns": [0, 1, 2, 3, 4, 5]},
        {"to": ["*gripper_states", "*gripper_qpos"], "from": ["observation/state", "states"],
         "size": 8, "columns": [6, 7]}],
    "orientation": "rotated",
    "action_scale": [1, 1, 1, 1, 1, 1, 1],
    "gripper": {"index": 6, "open": -1, "closed": 1},
    "observation_params": {"send_state": true, "send_wrist_image": true, "quat_no_antipodal": true}
});

// vla-eval leaves the joints out of the state, and adds actions to the pose without scaling them.
static const char calvin[] = JSON({
    "inputs": [
        {"to": ["rgb_static"], "from": ["images/rgb_static"]},
        {"to": ["rgb_gripper"], "from": ["images/rgb_gripper"]},
        {"to": ["robot_obs"], "from": ["states"], "size": 8,
         "columns": [0, 1, 2, 3, 4, 5, 6, null, null, null, null, null, null, null, 7]}],
    "action": "rel_actions",
    "action_scale": [0.02, 0.02, 0.02, 0.05, 0.05, 0.05, 1],
    "gripper": {"index": 6, "open": 1, "closed": -1},
    "observation_params": {"send_state": true, "send_wrist_image": true, "absolute_action": false}
});
// clang-format on

const char *ready_map(const char *name) {
    return strcmp(name, "libero") == 0 ? libero : strcmp(name, "calvin") == 0 ? calvin : NULL;
}
