#include <fmt/core.h>

#include "tebuild/config/file_reader.hpp"
#include "tebuild/model/shipping.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::config {
namespace {

std::string read_url(FileReader& reader, const Node& node) {
  std::string url = reader.text(node);
  const std::string_view rest = without_prefix(url, {"https://", "http://"});
  if (contains(rest.substr(0, rest.find('/')), "@")) {
    reader.findings.error(node, "bad-value", "this URL contains credentials, which would be published",
                          "remove them, and set TWINE_USERNAME and TWINE_PASSWORD");
  } else if (rest.size() == url.size() || rest.empty() || printable(url) != url || contains(url, " ")) {
    reader.findings.error(node, "bad-value", fmt::format("\"{}\" is not a URL", url),
                          "write it in full, as in https://example.org/path/");
  }
  return url;
}

std::optional<std::uint64_t> read_size(FileReader& reader, const Node& node) {
  return model::parse_size(reader.spelled(node, model::types::size.as_written(reader.text(node))));
}

std::string read_row_template(FileReader& reader, const Node& node) {
  return read_template(reader, reader.text(node), node, {"project"}).text();
}

void read_pypi(FileReader& reader, const Node& section) {
  PypiSection& pypi = reader.file.pypi;
  for (const auto& [key, value] :
       reader.fields(section, "`pypi`", {"upload_url", "index_url", "file_limit"})) {
    if (key->text == "upload_url") pypi.upload_url = read_url(reader, *value);
    if (key->text == "index_url") pypi.index_url = read_url(reader, *value);
    if (key->text == "file_limit") pypi.file_limit = read_size(reader, *value);
  }
}

void read_index(FileReader& reader, const Node& section) {
  IndexSection& index = reader.file.index;
  for (const auto& [key, value] :
       reader.fields(section, "`index`", {"url", "folder", "page", "find_links", "link_assets"})) {
    if (key->text == "url") index.url = read_url(reader, *value);
    if (key->text == "folder") index.folder = read_row_template(reader, *value);
    if (key->text == "page") index.page = read_row_template(reader, *value);
    if (key->text == "find_links") index.find_links = reader.boolean(*value);
    if (key->text == "link_assets") index.link_assets = reader.boolean(*value);
  }
}

std::vector<const Node*> read_steps(FileReader& reader, const Node& node) {
  std::vector<const Node*> steps = reader.items(node);
  for (const Node* step : steps) {
    if ((step->find("run") == nullptr) != (step->find("uses") == nullptr)) continue;
    reader.findings.error(*step, "bad-value", "a step needs either `run` or `uses`",
                          "write it as in a workflow: `- run: COMMAND`");
  }
  return steps;
}

void read_project_jobs(FileReader& reader, const Node& node) {
  for (const auto& [name, body] : reader.fields(node, "`jobs`")) {
    if (!reader.is_name(*name)) continue;
    // A job that waits for the wheels is there to test them, and need not bring any.
    ProjectJob job{.name = name->text, .artifacts = body->find("needs") == nullptr ? name->text + "*" : ""};
    for (const Node::Field& field :
         reader.fields(*body, "a job", {"uses", "with", "secrets", "permissions", "artifacts", "needs"})) {
      if (field.key->text == "artifacts") {
        job.artifacts = reader.text(*field.value);
      } else if (field.key->text == "needs") {
        job.needs = read_wheel_names(reader, *field.value);
      } else {
        job.call.push_back(field);
      }
    }
    if (const Node* uses = body->find("uses"); uses == nullptr || reader.text(*uses).empty()) {
      reader.findings.error(*name, "bad-value", fmt::format("the job \"{}\" names no workflow", job.name),
                            "add `uses: ./.github/workflows/NAME.yml`");
    }
    reader.file.workflow.jobs.push_back(std::move(job));
  }
}

int read_backfill(FileReader& reader, const Node& node) {
  const std::string text = reader.text(node);
  if (packaging::is_number(text) && text.size() <= 2) return std::stoi(text);
  reader.findings.error(node, "bad-value", fmt::format("\"{}\" is not a number of releases", text),
                        "give `backfill` a number from 0 to 99");
  return 0;
}

int read_max_jobs(FileReader& reader, const Node& node) {
  const std::string text = reader.text(node);
  if (packaging::is_number(text) && text.size() <= 4 && !text.starts_with('0')) return std::stoi(text);
  reader.findings.error(node, "bad-value", fmt::format("\"{}\" is not a number of jobs", text),
                        "give `max_jobs` how many jobs the account runs at once, from 1 to 9999");
  return 1;
}

void read_workflow(FileReader& reader, const Node& section) {
  WorkflowSection& workflow = reader.file.workflow;
  for (const auto& [key, value] : reader.fields(section, "`workflow`",
                                                {"before_build", "after_build", "permissions", "free_disk",
                                                 "swap", "jobs", "deploy_index", "backfill", "max_jobs"})) {
    if (key->text == "before_build") workflow.before_build = read_steps(reader, *value);
    if (key->text == "after_build") workflow.after_build = read_steps(reader, *value);
    if (key->text == "permissions" && !reader.fields(*value, "`permissions`").empty())
      workflow.permissions = value;
    if (key->text == "free_disk") workflow.free_disk = reader.boolean(*value);
    if (key->text == "swap") workflow.swap = read_size(reader, *value).value_or(0);
    if (key->text == "max_jobs") workflow.max_jobs = read_max_jobs(reader, *value);
    if (key->text == "jobs") read_project_jobs(reader, *value);
    if (key->text == "backfill") workflow.backfill = read_backfill(reader, *value);
    if (key->text != "deploy_index") continue;
    workflow.deploy_index = reader.boolean(*value);
    if (!workflow.deploy_index || !reader.file.index.url.empty()) continue;
    reader.findings.error(*key, "bad-value", "a deployed index needs its address, to keep earlier versions",
                          "set `index.url` to the address of the repository's GitHub Pages site");
  }
}

}  // namespace

void read_publishing(FileReader& reader, const Node& root) {
  if (const Node* section = root.find("pypi")) read_pypi(reader, *section);
  if (const Node* section = root.find("index")) read_index(reader, *section);
  if (const Node* section = root.find("workflow")) read_workflow(reader, *section);
}

}  // namespace tebuild::config
