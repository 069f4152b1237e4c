// The Python package is a zip file inside the program, so every copy of the program can draw.
asm(".pushsection .rodata\n"
    ".globl hetbench_plots_start, hetbench_plots_end\n"
    "hetbench_plots_start:\n"
    ".incbin \"" HETBENCH_PLOTS_ARCHIVE
    "\"\n"
    "hetbench_plots_end:\n"
    ".popsection\n");
