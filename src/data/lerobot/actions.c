// Columns named action.* are either the parts of one action (an arm and its gripper) or rival
// ways to give the same one (joint angles and a pose). Only their names can tell which.
#include "data/lerobot/lerobot.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    JOINTS = 1 << 0,
    POSE = 1 << 1,
    POSITION = 1 << 2,
    RATE = 1 << 3,
    ABSOLUTE = 1 << 4,
    RELATIVE = 1 << 5,
};

// Parts that have both marks of a pair are rivals, or may be.
static const int opposites[] = {JOINTS | POSE, POSITION | RATE, ABSOLUTE | RELATIVE};

typedef struct {
    const char *words; // which mean the same, each between spaces
    int marks;
    bool says_how; // rather than what moves
} Meaning;

static const Meaning meanings[] = {
    {" position positions pos translation xyz ", POSITION, true},
    {" velocity velocities vel speed twist ", RATE, true},
    {" absolute abs ", ABSOLUTE, true},
    {" relative rel delta ", RELATIVE, true},
    {" action actions target command cmd single ", 0, true},
    {" joint joints qpos ", JOINTS, true},
    {" cartesian pose ee eef tcp end effector ", POSE, true},
    {" arm arms ", 0, true}, // what moves where nothing else is named
    {" rotation rot orientation ori quaternion quat euler rpy rotvec angular ", POSE, false},
    {" linear ", 0, true},
    {" gripper grippers grip ", 0, false},
    {" hand hands finger fingers ", 0, false},
    {" left ", 0, false},
    {" right ", 0, false},
    {" base chassis ", 0, false},
    {" head neck ", 0, false},
    {" torso waist ", 0, false},
    {" leg legs ", 0, false},
    {" shoulder ", JOINTS, false},
    {" elbow ", JOINTS, false},
    {" wrist ", 0, false},
    {" pan ", 0, false},
    {" lift ", 0, false},
    {" flex ", 0, false},
    {" x ", 0, false},
    {" y ", 0, false},
    {" z ", 0, false},
    {" roll rx ", 0, false},
    {" pitch ry ", 0, false},
    {" yaw rz ", 0, false},
};

// What a key moves, and how.
typedef struct {
    uint64_t things; // a bit for each meaning
    long number;     // as in joint_3; -1 for none
    int marks;
} Part;

static int find_meaning(const char *word, size_t length) {
    for (int i = 0; i < LENGTH(meanings); i++)
        for (const char *space = meanings[i].words; space[1]; space = strchr(space + 1, ' '))
            if (strncasecmp(space + 1, word, length) == 0 && space[1 + length] == ' ')
                return i;
    return -1;
}

// False if the key has a word that is not known.
static bool understand(const char *key, Part *part) {
    *part = (Part){.number = -1};
    for (const char *word = key; *word;) {
        size_t length = 0;
        while (isalpha((unsigned char)word[length]))
            length++;
        if (length > 0) {
            int i = find_meaning(word, length);
            if (i < 0)
                return false;
            part->marks |= meanings[i].marks;
            part->things |= (uint64_t)!meanings[i].says_how << i;
            word += length;
        } else if (isdigit((unsigned char)*word)) {
            part->number = strtol(word, (char **)&word, 10);
        } else {
            word++;
        }
    }
    return true;
}

bool are_parts_of_one_action(const Field *fields, int count) {
    Part parts[MAX_FIELDS];
    int marks = 0;
    for (int i = 0; i < count; i++) {
        if (fields[i].problem || !understand(fields[i].key, &parts[i]))
            return false;
        for (int j = 0; j < i; j++)
            if (parts[i].things == parts[j].things && parts[i].number == parts[j].number)
                return false;
        marks |= parts[i].marks;
    }
    for (int i = 0; i < LENGTH(opposites); i++)
        if ((marks & opposites[i]) == opposites[i])
            return false;
    return count > 1;
}
