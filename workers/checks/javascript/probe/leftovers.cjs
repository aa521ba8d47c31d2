// Notes what one isolated test file can still leave to another.
'use strict';

const { readdirSync } = require('fs');
const { builtinModules } = require('module');
const { homedir, tmpdir } = require('os');
const { join } = require('path');
const { noteWritten } = require('./recorder.cjs');

const TOOLS_OWN = /^(jest_|v8-compile-cache|node-compile-cache|tsx-|\.(npm|cache|babel))/;
const DEEPEST = 4;
const NODES_OWN = `assert buffer child_process crypto dns events fs fs/promises http https net os
  path querystring stream timers tls url util zlib`.split(/\s+/);
// Node puts some members in place only when they are first used.
const LAZY = Symbol('lazy');

// `read` gives pairs of a place and its value.
function watch(read) {
  const before = new Map(read());
  process.on('exit', () => {
    for (const [place, value] of read()) {
      const old = before.get(place);
      if (old !== LAZY && !Object.is(old, value)) noteWritten(place);
    }
  });
}

function* pathsIn(folder, depth) {
  try {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (TOOLS_OWN.test(entry.name)) continue;
      const path = join(folder, entry.name);
      yield [path, true];
      if (entry.isDirectory() && depth > 1) yield* pathsIn(path, depth - 1);
    }
  } catch (error) {
    // It is gone, or closed to the other tests too.
  }
}

// A module's own members, and the methods of its classes.
function* membersOf(place, owner, depth) {
  for (const [key, { get, value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
    yield [`${place}.${key}`, get ? LAZY : value];
    const inner = key === 'prototype' ? value : typeof value === 'function' && value.prototype;
    if (inner && depth > 1) yield* membersOf(`${place}.${key}`, inner, depth - 1);
  }
}

exports.watchFolders = () =>
  watch(() => [tmpdir(), homedir()].flatMap((folder) => [...pathsIn(folder, DEEPEST)]));

// Jest gives each file modules of its own, but for Node's.
exports.watchProcess = () => {
  const names = NODES_OWN.filter((name) => builtinModules.includes(name));
  const modules = names.map((name) => [`node:${name}`, require(name)]);
  const { cwd } = process;
  watch(function* read() {
    for (const [name, loaded] of modules) yield* membersOf(name, loaded, 2);
    try {
      yield ['node:cwd', cwd()];
    } catch (error) {
      yield ['node:cwd', error];
    }
  });
};
