/*
 * Answers other workers. A page becomes read-only only when one of them asks for its contents, so a
 * worker with no twin runs no risk.
 */
#pragma once

bool serve_start(void);
