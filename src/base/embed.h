// A text file as a string. Name the file in OBJECT_DEPENDS, since the build
// does not see what the assembler reads.
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n"                                                   \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden"))) // NOLINT(*-macro-parentheses)
