#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/publish/index/answer.hpp"
#include "tebuild/publish/index/install_command.hpp"
#include "tebuild/publish/index/listing.hpp"
#include "tebuild/publish/index/machine.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/verify/subject.hpp"

namespace tebuild::cli {
namespace {

struct WhichOptions {
  std::string place;
  std::string package;
  publish::MachineOptions machine;
  std::optional<publish::Installer> installer;
  bool json = false;
};

/// The offers that meet `--package`. Without it, they must all be of one project.
publish::Offers wanted_offers(const publish::WheelListing& listing, const WhichOptions& options) {
  publish::Offers offers = publish::current_offers(listing.catalog);
  if (offers.empty()) throw Error("that index has no install command", "see the warnings of `tebuild index`");
  Strings names;
  for (const publish::Offer& offer : offers) {
    if (!contains(names, offer.packages[0].name)) names.push_back(offer.packages[0].name);
  }
  if (options.package.empty()) {
    const auto is_related = [&](const std::string& name) {
      return verify::share_a_name(packaging::normalize_name(name), packaging::normalize_name(names[0]));
    };
    if (!listing.site.empty() || std::ranges::all_of(names, is_related)) return offers;
    throw Error(ExitCode::usage, "there are wheels of several projects: " + listed(names),
                "name one with --package");
  }
  const auto wanted = packaging::parse_requirement(options.package);
  if (!wanted)
    throw Error(ExitCode::usage, "--package: \"" + printable(options.package) + "\" is not a requirement",
                "write it like demo or demo==1.2.0");
  std::erase_if(offers, [&](const publish::Offer& offer) {
    return std::ranges::none_of(offer.packages, [&](const publish::OfferedPackage& package) {
      return packaging::normalize_name(package.name) == wanted->name &&
             wanted->allows(packaging::parse_version(package.version).value_or(packaging::Version()));
    });
  });
  if (offers.empty())
    throw Error("no wheel there is " + printable(options.package), "the packages are " + listed(names));
  return offers;
}

/// What the user should know beside the command.
Strings notes_on(const publish::Judged& best, const publish::Machine& machine) {
  Strings notes;
  if (best.fit.from_ptx)
    notes.emplace_back("the driver compiles some of its kernels at first use, which is slow");
  if (best.fit.is_partial)
    notes.emplace_back(
        "some of its kernels have no code for this GPU; `tebuild inspect --kernels` names them");
  if (best.fit.has_unknown_driver)
    notes.emplace_back("its GPU code is newer than this tebuild, so it may need a later driver");
  if (machine.driver == 0 && best.fit.oldest_driver != 0)
    notes.push_back(fmt::format("it needs driver {} or later", best.fit.oldest_driver));
  return notes;
}

std::string heading_of(const publish::Judged& judged, bool is_site) {
  return printable((is_site ? judged.offer->packages[0].name + " " + judged.offer->version + ", " : "") +
                   judged.offer->choice->title);
}

void print_json(const publish::Answer& answer, const publish::Machine& machine, const std::string& command,
                bool is_site) {
  using Json = nlohmann::ordered_json;
  const auto files_of = [](const publish::Judged& judged) {
    Json files = Json::array();
    for (const publish::OfferedWheel* offered : judged.fit.wheels) files.push_back(offered->entry->file);
    return files;
  };
  Json json = {{"machine", describe(machine)}, {"fit", nullptr}, {"near_misses", Json::array()}};
  if (const auto& best = answer.best) {
    json["fit"] = {{"title", heading_of(*best, is_site)},
                   {"version", best->offer->version},
                   {"wheels", files_of(*best)},
                   {"oldest_driver", best->fit.oldest_driver == 0 ? Json() : Json(best->fit.oldest_driver)},
                   {"installer", name_of(best->installer)},
                   {"command", command},
                   {"notes", notes_on(*best, machine)}};
  }
  for (const publish::Judged& missed : answer.near_misses)
    json["near_misses"].push_back({{"title", heading_of(missed, is_site)},
                                   {"version", missed.offer->version},
                                   {"reasons", missed.fit.misses}});
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

std::string near_miss_lines(const publish::Answer& answer, bool is_site) {
  constexpr std::size_t most_shown = 12;
  std::string lines;
  for (std::size_t i = 0; i < std::min(most_shown, answer.near_misses.size()); ++i)
    lines += fmt::format("\n  {}: {}", heading_of(answer.near_misses[i], is_site),
                         printable(join(answer.near_misses[i].fit.misses, "; ")));
  if (answer.near_misses.size() > most_shown)
    lines += fmt::format("\n  and {} more, which --json lists", answer.near_misses.size() - most_shown);
  return lines;
}

/// The frameworks that matter are among the names that this returns.
std::set<std::string> names_required(const publish::Offers& offers) {
  std::set<std::string> names;
  for (const publish::Offer& offer : offers) {
    names.insert(offer.choice->framework);
    const publish::IndexEntry& entry = *offer.packages[0].wheels[0].entry;
    for (const std::string& line : entry.requirements) names.insert(packaging::requirement_name(line));
    for (const model::Framework& framework : model::frameworks()) {
      if (!entry.is_described) names.insert(framework.name);
    }
  }
  return names;
}

const publish::IndexEntry* first_undescribed(const publish::Answer& answer) {
  if (!answer.best) return nullptr;
  for (const publish::OfferedWheel* offered : answer.best->fit.wheels) {
    if (!offered->entry->is_described) return offered->entry;
  }
  return nullptr;
}

ExitCode run_which(const WhichOptions& options) {
  publish::WheelListing listing = publish::read_listing(options.place);
  const bool is_site = !listing.site.empty();
  publish::Offers offers = wanted_offers(listing, options);
  const publish::Machine machine = find_machine(options.machine, names_required(offers));
  publish::Answer answer = answer_for(offers, machine, options.installer);
  // A name alone does not show that a wheel fits.
  while (const publish::IndexEntry* entry = first_undescribed(answer)) {
    sys::catch_interrupts();
    look_closer(listing, *entry);
    offers = wanted_offers(listing, options);
    answer = answer_for(offers, machine, options.installer);
  }
  std::string command;
  if (const auto& best = answer.best) {
    const publish::Choice choice = choice_on(machine, *best);
    command = is_site ? install_command(*best->offer, choice, best->installer, listing.site)
                      : install_command(best->fit, choice, best->installer);
  }
  if (options.json) {
    print_json(answer, machine, command, is_site);
  } else if (!answer.best) {
    log::error("no wheel fits {}. The nearest:{}", describe(machine), near_miss_lines(answer, is_site));
  } else {
    log::info("for {}:", describe(machine));
    for (const publish::OfferedWheel* offered : answer.best->fit.wheels)
      log::info("  {}", offered->entry->file);
    for (const std::string& note : notes_on(*answer.best, machine)) log::warning("{}", note);
    if (!answer.near_misses.empty())
      log::warning("no later version fits:{}", near_miss_lines(answer, is_site));
    for (const std::string& line : split(command, '\n')) fmt::print("{}\n", printable(line));
  }
  return answer.best ? ExitCode::ok : ExitCode::failed;
}

}  // namespace

void add_which(Command& root) {
  const auto options = std::make_shared<WhichOptions>();
  publish::MachineOptions& machine = options->machine;
  Command command =
      root.subcommand("which", "Print the command that installs the wheel for this machine, or why none fits",
                      "tebuild which https://acme.github.io/demo/ --gpu H100");
  command.option("place URL|DIR", options->place, "An index, a GitHub release, or a folder of wheels")
      .required();
  command.option("--package NAME", options->package,
                 "Only this package; also with versions, as in demo==1.2.0");
  command.option("--installer", options->installer, "Default: pip, or uv where only a wheel variant fits");
  command.option("--python PYTHON", machine.python,
                 "A version such as 3.12, or an interpreter to ask. Default: python3");
  for (const model::Framework& framework : model::frameworks())
    command.option("--" + framework.name + " VERSION", machine.frameworks[framework.name],
                   "Instead of the one that Python has; or none");
  command.option("--cuda VERSION", machine.cuda,
                 "Only wheels for this CUDA or an earlier minor of it; or cpu");
  command.option("--gpu GPU", machine.gpus,
                 "Instead of this machine's: a name such as H100, an SM such as 90, or none");
  command.option("--driver VERSION", machine.driver,
                 "Such as 580, or the CUDA version that nvidia-smi shows");
  command.option("--arch ARCH", machine.arch, "x86_64 or aarch64");
  command.option("--glibc VERSION", machine.glibc, "Such as 2.28");
  command.flag("--json", options->json, "Print JSON instead of the command");
  command.on_run([options] { return run_which(*options); });
}

}  // namespace tebuild::cli
