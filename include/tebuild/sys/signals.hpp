#pragma once

namespace tebuild::sys {

/// From here on SIGINT, SIGTERM and SIGHUP are only recorded, so that destructors get to clean up.
/// A command that calls this must call `throw_if_interrupted` in its long loops.
void catch_interrupts();
/// Also catches SIGPIPE, since a reader such as `head` that goes away must not leave containers behind.
void catch_interrupts_and_closed_pipes();
bool interrupted();
void throw_if_interrupted();
/// Sleeps, but wakes and throws on an interrupt.
void pause_for(double seconds);

}  // namespace tebuild::sys
