#include <fmt/core.h>

#include "tebuild/base/table.hpp"
#include "tebuild/upstream/update.hpp"

namespace tebuild::upstream {
namespace {

Table table_of_versions(const Update& update) {
  Table table{{"key", "newest in the file", "newer", "added"}};
  const char* nothing = update.unanswered.empty() ? "none" : "none seen";
  for (const KeyState& state : update.keys) {
    table.rows.push_back({state.key, state.newest, state.newer.empty() ? nothing : join(state.newer, ", "),
                          state.added.empty() ? "-" : join(state.added, ", ")});
  }
  return table;
}

Strings remarks_on(const Update& update) {
  Strings learned;
  for (const auto& part : update.learned.items()) {
    for (const auto& entry : part.value().items()) learned.push_back(part.key() + " " + entry.key());
  }
  Strings remarks;
  if (!learned.empty())
    remarks.push_back("New under `compatibility:` are facts about " + listed(learned) + ".");
  if (!update.unanswered.empty())
    remarks.emplace_back("This is not complete, since an index did not answer.");
  return remarks;
}

}  // namespace

std::string update_text(const Update& update) {
  std::string text = as_text(table_of_versions(update)) + "\n" + matrix::diff_text(update.wheels);
  for (const std::string& remark : remarks_on(update)) text += remark + "\n";
  return text;
}

std::string update_markdown(const Update& update) {
  std::string text = as_markdown(table_of_versions(update));
  for (const std::string& remark : remarks_on(update)) text += "\n" + remark + "\n";
  for (const Diagnostics* findings : {&update.unanswered, &update.left_out}) {
    for (const Diagnostic& finding : *findings) text += "\n- " + markdown_escape(finding.message) + "\n";
  }
  return text + "\n" + matrix::diff_markdown(update.wheels);
}

std::string update_json(const Update& update) {
  Addition json = {{"versions", Addition::object()},
                   {"wheels", Addition::parse(matrix::diff_json(update.wheels))},
                   {"compatibility", update.learned},
                   {"left_out", Addition::array()},
                   {"unanswered", Addition::array()}};
  for (const KeyState& state : update.keys)
    json["versions"][state.key] = {{"newest", state.newest}, {"newer", state.newer}, {"added", state.added}};
  for (const Diagnostic& finding : update.left_out) json["left_out"].push_back(as_json(finding));
  for (const Diagnostic& finding : update.unanswered) json["unanswered"].push_back(as_json(finding));
  return json.dump(2, ' ', false, Addition::error_handler_t::replace) + "\n";
}

}  // namespace tebuild::upstream
