#include "tebuild/cli/commands.hpp"

int main(int argc, char** argv) { return tebuild::cli::run(argc, argv); }
