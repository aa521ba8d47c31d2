// A reporter for node:test that records each test, and prints nothing.
'use strict';

const { resolve } = require('path');
const { watchFolders } = require('./leftovers.cjs');
const { announce, describeError, newTest, noteIsolation } = require('./recorder.cjs');

const { NODE_OPTIONS } = process.env;

// The reporter is loaded before the first test starts.
watchFolders();

function statusOf(type, { skip, todo, details }) {
  if (skip !== undefined || todo !== undefined) return 'skipped';
  if (type === 'test:pass') return 'passed';
  const neverRan = ['hookFailed', 'cancelledByParent'].includes(details.error.failureType);
  return neverRan ? 'unloadable' : 'failed';
}

function isFile({ nesting, name, file }) {
  return nesting === 0 && resolve(name) === file;
}

module.exports = async function* record(events) {
  const titles = [];
  const errors = new Map();
  // The files that get a process, and those in which tests are written.
  const entries = new Set(process.execArgv.includes('--test') ? [] : [process.argv[1]]);
  const files = new Set();
  announce('node:test');
  for await (const { type, data } of events) {
    if (type === 'test:enqueue') (isFile(data) ? entries : files).add(data.file);
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type === 'test:stderr') {
      const file = resolve(data.file);
      errors.set(file, (errors.get(file) || '').slice(-8000) + data.message);
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const { error } = data.details;
    const status = statusOf(type, data);
    const failure = error ? describeError(error.cause || error) : '';
    if (isFile(data)) {
      // A file stands for itself when it crashes, or is a script of bare assertions.
      const said = errors.get(data.file) || failure;
      const crashed = status === 'failed' && !said.includes('ERR_ASSERTION');
      newTest(data.file, [])(crashed ? 'unloadable' : status, said);
    } else if (data.details.type !== 'suite') {
      newTest(data.file, [...titles.slice(0, data.nesting), data.name])(status, failure);
    } else if (error && error.failureType !== 'subtestsFailed') {
      newTest(data.file, [...titles.slice(0, data.nesting), data.name])('unloadable', failure);
    }
  }
  const isShared = /test-isolation[= ]none/.test([...process.execArgv, NODE_OPTIONS].join(' '));
  noteIsolation(!isShared && [...files].every((file) => entries.has(file)));
};
