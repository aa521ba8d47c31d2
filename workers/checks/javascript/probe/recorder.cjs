// Writes down what happens to each test as it happens, so that a crash loses nothing.
'use strict';

// Taken at once, since tests replace such things with fakes.
const { appendFileSync, realpathSync } = require('fs');
const { join, relative } = require('path');
const { stringify } = JSON;
const { uptime } = process;

const out = join(__dirname, '..');
const checkout = realpathSync(process.env.DRAFTHAND_CHECKOUT || '.');
const request = require('./request.json');
const seen = new Map();

function append(name, value) {
  appendFileSync(join(out, name), `${stringify(value)}\n`);
}

function fromRoot(path) {
  return path ? relative(checkout, path.replace(/^file:\/\//, '')) || '.' : '';
}

function nameOf(path, titles) {
  return [fromRoot(path), titles.join(' > ')].filter(Boolean).join('::');
}

// Gives a function that records a status for this test. A repeated title is numbered.
function newTest(path, titles) {
  const file = fromRoot(path);
  const name = nameOf(path, titles);
  seen.set(name, (seen.get(name) || 0) + 1);
  const id = seen.get(name) > 1 ? `${name} #${seen.get(name)}` : name;
  return (status, failure = '') => {
    append('events', [id, status, file, String(failure), uptime()]);
    if (status !== 'started') append('events', [id, 'ended', file, '', uptime()]);
  };
}

function noteSkippedItself(path, titles) {
  append('events', [nameOf(path, titles), 'skipped itself', fromRoot(path), '', 0]);
}

function noteWritten(place) {
  append('events', ['', 'wrote', place, '', 0]);
}

// Whether each test file has a process or a context of its own. A runner that is silent has not.
function noteIsolation(isolates) {
  append('isolation', isolates);
}

function announce(runner, results) {
  const options = [...process.execArgv, ...process.argv].join(' ');
  append('runners', { runner, results, checkout, options, folder: fromRoot(process.cwd()) });
}

function describeError(error) {
  const stack = String((error && error.stack) || '');
  const message = String((error && error.message) || error || '');
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

module.exports = {
  announce,
  describeError,
  fromRoot,
  newTest,
  noteIsolation,
  noteSkippedItself,
  noteWritten,
  out,
  request,
};
