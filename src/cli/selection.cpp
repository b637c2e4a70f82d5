#include "tebuild/cli/selection.hpp"

namespace tebuild::cli {

void add_selection_options(Command& command, std::string& file, matrix::Selection& selection) {
  if (file.empty()) file = default_release_file;
  command.option("FILE", file, "The release file").value_name("PATH");
  command.option("--wheel", selection.wheels, "Only this entry of `wheels:` or `companions:`")
      .value_name("NAME");
  command.option("--only", selection.only, "Only tuples that match: any value of a key, and every key")
      .value_name("K=V");
  command.option("--set", selection.set, "Replace a key's values; an empty value changes nothing")
      .value_name("K=V[,V]");
  command.option("--id", selection.ids, "Only the row with this id").value_name("ID");
  command
      .option("--images", selection.images,
              "Of the monthly images, only these, or those that the registry has")
      .value_name("available|none|A,B");
  command.option("--profile", selection.profile, "Apply this entry of `profiles:`").value_name("NAME");
  command
      .option("--published", selection.published,
              "Cores and companions to take from where the release has them")
      .value_name("'ID=URL ...'")
      .from_environment("TEBUILD_PUBLISHED");
}

void add_waive_option(Command& command, Strings& rules) {
  command.option("--waive", rules, "A rule for wheels whose findings do not count; repeatable")
      .value_name("RULE");
}

void add_wheel_set_options(Command& command, std::string& file, matrix::Selection& selection,
                           publish::WheelSetOptions& set) {
  add_selection_options(command, file, selection);
  add_waive_option(command, selection.waived);
  command.option("--prebuilt", selection.prebuilt, "A wheel that was taken as prebuilt, and is left out")
      .value_name("NAME[=FILE|REQUIREMENT]");
  command.option("--dir", set.folder, "The output folder of `tebuild wheel`").value_name("DIR");
  command.option("--extra", set.extra, "A folder of wheels from other tools, which join the set")
      .value_name("DIR");
  command.flag("--allow-incomplete", set.allow_incomplete, "Go on though some wheels were not built");
  command.flag("--allow-mismatch", set.allow_mismatch,
               "Go on though a wheel is out of date, or from another commit or a dirty tree");
}

}  // namespace tebuild::cli
