#include "tebuild/matrix/spec.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/matrix/rules.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/versions.hpp"

namespace tebuild::matrix {
namespace {

const Strings& row_placeholders() {
  static const Strings names = {"id", "wheel", "runner", "needs", "project", "package"};
  return names;
}

void check_format(Spec& spec, const Node& node) {
  if (node.text == "1" || node.text == "1.0") return;
  if (model::is_dotted_number(node.text) && model::version_less("1", node.text)) {
    spec.document.refuse(node, "newer-format",
                         fmt::format("format {} is newer than this tebuild, which reads format 1", node.text),
                         "upgrade tebuild");
  }
  spec.document.error(node, "bad-value", fmt::format("there is no format \"{}\"", node.text),
                      "write `format: 1`");
}

Terms read_terms(Spec& spec, const Node& node, bool may_name_wheel) {
  Terms terms;
  for (const auto& [name, value] : spec.reader.fields(node, "a condition")) {
    Term term{may_name_wheel && name->text == "wheel" ? name->text : spec.spelling_of(name->text), {}, name};
    if (term.key.empty()) {
      spec.document.error(*name, "unknown-key",
                          fmt::format("unknown key \"{}\": no tuple has it", name->text),
                          suggest(name->text, spec.key_names(), "the keys are"));
      continue;
    }
    for (const Node* item : value->is_null() ? std::vector{value} : spec.reader.items(*value)) {
      const std::string text = item->is_null()                   ? "none"
                               : spec.reader.text(*item).empty() ? ""
                                                                 : scalar_text(*item);
      const Pattern& pattern = term.patterns.emplace_back(parse_pattern(term.key, text));
      if (!pattern.problem.empty()) spec.document.error(*item, "bad-value", pattern.problem, pattern.fix);
    }
    if (term.patterns.empty())
      spec.document.error(*value, "bad-value", "this list is empty", "give it a value");
    terms.push_back(std::move(term));
  }
  return terms;
}

/// As everywhere, a list fans out: each of its values is required.
void read_require(Spec& spec, const Node& section) {
  constexpr std::size_t most_requirements = 10'000;
  for (const Node* entry : spec.reader.items(section)) {
    std::vector<Terms> combinations(1);
    for (const Term& term : read_terms(spec, *entry, false)) {
      if (spec.require.size() + combinations.size() * term.patterns.size() > most_requirements) {
        spec.document.refuse(*entry, "limit", "`require` fans out past the limit of 10,000 tuples",
                             "require fewer");
      }
      std::vector<Terms> longer;
      for (const Terms& start : combinations) {
        for (const Pattern& pattern : term.patterns)
          longer.emplace_back(start).push_back({term.key, {pattern}, term.node});
      }
      combinations = std::move(longer);
    }
    for (Terms& terms : combinations) spec.require.push_back({std::move(terms), entry});
  }
}

/// `value` is a text, or a list that is joined.
Case read_case(Spec& spec, const Node& node, const Strings& placeholders, std::string separator) {
  Case result;
  const Node* value = node.is_map() ? nullptr : &node;
  const bool is_bare_placeholder = node.fields.size() == 1 && node.fields.front().value->is_null();
  if (node.is_map() && !is_bare_placeholder) {
    for (const auto& [key, child] : spec.reader.fields(node, "a case", {"when", "value", "join"})) {
      if (key->text == "when") result.when = read_condition(spec, *child, !placeholders.empty());
      if (key->text == "join") separator = spec.reader.text(*child);
      if (key->text == "value") value = child;
    }
  }
  if (value == nullptr) {
    spec.document.error(node, "wrong-type", "a case needs a `value`",
                        "add one; a text that starts with { needs quotes");
  }
  result.node = value != nullptr ? value : &node;
  Strings pieces;
  for (const Node* item : value != nullptr ? spec.reader.items(*value) : std::vector<const Node*>()) {
    pieces.push_back(spec.reader.text(*item).empty() ? "" : scalar_text(*item));
    check_template(spec, *item, placeholders);
  }
  result.text = join(pieces, separator);
  return result;
}

std::vector<Case> read_cases(Spec& spec, const Node& node, const Strings& placeholders) {
  std::vector<Case> cases;
  for (const Node* item : node.is_list() ? node.items : std::vector{&node}) {
    if (!cases.empty() && cases.back().when.node == nullptr) {
      spec.document.error(
          *item, "bad-value", "this is never used, as the case before it has no `when`",
          "put the case without `when` last; to join a list, write {value: [...], join: \" \"}");
    }
    cases.push_back(read_case(spec, *item, placeholders, " "));
  }
  return cases;
}

void read_derive(Spec& spec, const Node& section) {
  for (const auto& [key, value] : spec.reader.fields(section, "`derive`")) {
    std::vector<Case> cases = read_cases(spec, *value, {});  // before the key exists, so it cannot use itself
    const std::string name = declare_key(spec, *key);
    if (!name.empty()) spec.derive.push_back({name, key, std::move(cases)});
  }
}

void read_row(Spec& spec, const Node& section) {
  for (const Node* name : section.is_map() ? std::vector<const Node*>() : spec.reader.items(section)) {
    if (!spec.reader.is_name(*name)) continue;
    Node reference = *name;
    reference.text = "{" + name->text + "}";
    check_template(spec, reference, row_placeholders());
    spec.row.push_back({name->text, name, {{{}, reference.text, name}}});
  }
  for (const auto& [key, value] : section.fields) {
    if (spec.reader.is_name(*key))
      spec.row.push_back({key->text, key, read_cases(spec, *value, row_placeholders())});
  }
}

void read_runners(Spec& spec, const Node& section) {
  const Strings placeholders = {"wheel"};
  for (const Node* item : section.is_map() ? std::vector<const Node*>() : spec.reader.items(section)) {
    spec.runners.push_back(read_case(spec, *item, placeholders, ","));
  }
  for (const auto& [arch, labels] : section.fields) {
    Case entry = read_case(spec, *labels, placeholders, ",");
    entry.when.alternatives = {
        {{"arch", {parse_pattern("arch", spec.reader.value_of("arch", *arch))}, arch}}};
    spec.runners.push_back(std::move(entry));
  }
}

void read_project(Spec& spec, const Node& section) {
  model::Project& project = spec.project;
  for (const auto& [key, value] :
       spec.reader.fields(section, "`project`", {"name", "source", "repository", "tag"})) {
    const std::string text = spec.reader.text(*value);
    if (text.empty()) continue;
    if (key->text == "name") project.name = text;
    if (key->text == "source") project.source = text;
    if (key->text == "tag") {
      project.tag = text;
      check_template(spec, *value, {"version", "project"});
    }
    if (key->text != "repository") continue;
    project.repository = text;
    const Strings parts = split(text, '/');
    if (parts.size() != 2 || contains(parts, "") || text.find_first_of(" :@?#\n") != std::string::npos) {
      spec.document.error(*value, "bad-value", fmt::format("\"{}\" is not a repository", text),
                          "write it as OWNER/NAME");
    }
  }
}

/// The parts that declare keys, which conditions and templates may then use.
void read_profile_tuples(Spec& spec, const Node& section) {
  for (const auto& [name, body] : spec.reader.fields(section, "`profiles`")) {
    if (!spec.reader.is_name(*name)) continue;
    Profile& profile = spec.profiles.emplace_back(Profile{name->text, name});
    for (const auto& [key, value] :
         spec.reader.fields(*body, "a profile", {"only", "set", "wheels", "tuples"})) {
      if (key->text == "tuples") profile.tuples = read_tuples(spec, *value);
    }
  }
}

void read_profile_selection(Spec& spec, const Node& body, Profile& profile) {
  if (const Node* only = body.find("only")) profile.only = read_condition(spec, *only, false);
  if (const Node* set = body.find("set")) {
    for (const Node::Field& field : set->fields) {
      if (!spec.spelling_of(field.key->text).empty()) continue;
      spec.document.error(*field.key, "unknown-key",
                          fmt::format("unknown key \"{}\": no tuple has it", field.key->text),
                          suggest(field.key->text, spec.key_names(), "the keys are"));
    }
    profile.set = read_axes(spec, *set, "`set`");
  }
  const Node* wheels = body.find("wheels");
  Strings names;
  for (const WheelSpec& wheel : spec.wheels) names.push_back(wheel.recipe.name);
  for (const Node* item : wheels != nullptr ? spec.reader.items(*wheels) : std::vector<const Node*>()) {
    profile.wheels.push_back(spec.reader.text(*item));
    if (contains(names, item->text)) continue;
    spec.document.error(*item, "unknown-wheel", fmt::format("there is no wheel \"{}\"", item->text),
                        suggest(item->text, names, "the wheels are"));
  }
}

void read_waive(Spec& spec, const Node& section) {
  for (const Node* item : spec.reader.items(section)) {
    spec.waived.push_back(spec.reader.text(*item));
    if (contains(waivable_rules(), item->text)) continue;
    spec.document.error(*item, "bad-value", fmt::format("\"{}\" is no rule that can be waived", item->text),
                        suggest(item->text, waivable_rules(), "those that can are"));
  }
}

/// In the order in which sections refer to one another, whatever their order in the file.
void read_sections(Spec& spec) {
  const Node& root = spec.document.root();
  if (const Node* format = root.find("format")) check_format(spec, *format);
  spec.reader.fields(root, "the release file",
                     {"format", "lists", "matrix", "tuples", "derive", "require", "runners", "row",
                      "profiles", "project", "wheels", "companions", "compatibility", "waive", "$schema"});
  if (const Node* lists = root.find("lists")) spec.reader.define_lists(*lists);
  if (const Node* table = root.find("compatibility")) spec.table.extend(spec.reader, *table);
  if (const Node* matrix = root.find("matrix")) read_matrix(spec, *matrix);
  if (const Node* tuples = root.find("tuples")) spec.tuples = read_tuples(spec, *tuples);
  const Node* profiles = root.find("profiles");
  if (profiles != nullptr) read_profile_tuples(spec, *profiles);
  if (const Node* derive = root.find("derive")) read_derive(spec, *derive);
  if (const Node* require = root.find("require")) read_require(spec, *require);
  if (const Node* runners = root.find("runners")) read_runners(spec, *runners);
  if (const Node* row = root.find("row")) read_row(spec, *row);
  if (const Node* project = root.find("project")) read_project(spec, *project);
  read_wheels(spec, root.find("wheels"), root.find("companions"));
  for (Profile& profile : spec.profiles) read_profile_selection(spec, *profiles->find(profile.name), profile);
  if (const Node* waive = root.find("waive")) read_waive(spec, *waive);
  spec.reader.report_unused();
}

}  // namespace

Spec::Spec(const std::filesystem::path& file, std::string bytes)
    : document(file.string(), std::move(bytes)), reader(document) {
  project.folder = std::filesystem::absolute(file).lexically_normal().parent_path();
  read_sections(*this);
  const bool has_no_tuples =
      document.root().find("matrix") == nullptr && document.root().find("tuples") == nullptr;
  lacks_tuples = lacks_tuples || (has_no_tuples && has_errors(document.findings()));
}

std::string Spec::spelling_of(std::string_view key) const {
  const std::string_view root = model::root_key(key);
  const std::string lower = lowercase(root);
  const auto found = keys.find(lower);
  if (found == keys.end() && !model::is_known_key(lower)) return {};
  return (found != keys.end() ? found->second : lower) + std::string(key.substr(root.size()));
}

Strings Spec::key_names() const {
  Strings names = model::known_keys();
  for (const auto& [lower, key] : keys) {
    if (!model::is_known_key(key)) names.push_back(key);
  }
  return names;
}

bool Spec::is_companion(const model::Recipe& recipe) {
  return recipe.kind == model::WheelKind::pure || recipe.kind == model::WheelKind::sdist;
}

Condition read_condition(Spec& spec, const Node& node, bool may_name_wheel) {
  Condition condition{{}, &node};
  for (const Node* entry : spec.reader.items(node)) {
    condition.alternatives.push_back(read_terms(spec, *entry, may_name_wheel));
  }
  return condition;
}

void check_template(Spec& spec, const Node& node, const Strings& more) {
  const auto check = [&](std::string_view name) {
    if (contains(more, name) || contains(model::computed_placeholders(), name) ||
        spec.spelling_of(name) == name) {
      return std::string();
    }
    Strings names = spec.key_names();
    for (const Strings* others : {&model::computed_placeholders(), &more}) {
      std::copy_if(others->begin(), others->end(), std::back_inserter(names),
                   [](const std::string& other) { return other != "sm"; });
    }
    spec.document.error(
        node, "unknown-placeholder", fmt::format("unknown placeholder {{{}}}", name),
        suggest(name, names, fmt::format("write {{{{{}}}}} for that text itself; here there are", name)));
    return std::string();
  };
  try {
    model::expand_with(node.text, check);
  } catch (const Error& error) {
    spec.document.error(node, "unknown-placeholder", error.what(), error.remedy());
  }
}

}  // namespace tebuild::matrix
