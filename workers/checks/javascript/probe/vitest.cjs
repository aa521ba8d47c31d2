// Notes what Vitest's JSON leaves out.
'use strict';

const { join } = require('path');
const { pathToFileURL } = require('url');
const { noteIsolation, noteSkippedItself } = require('./recorder.cjs');

// In the others, files share Node's own modules.
const POOLS = [undefined, 'threads', 'forks'];

function isolates(config) {
  const settings = [config, ...Object.values(config.poolOptions || {})].filter(Boolean);
  const shares = (it) => it.isolate === false || it.singleThread || it.singleFork;
  const isOldSharing = config.threads === false || config.experimentalVmThreads;
  return POOLS.includes(config.pool) && !isOldSharing && !settings.some(shares);
}

// A test that is marked to be skipped has no result, and one that has called `skip` has.
function noteSkips(path, { tasks }, titles = []) {
  for (const task of tasks) {
    const own = [...titles, task.name].filter(Boolean);
    if (task.tasks) noteSkips(path, task, own);
    else if (task.result && task.result.state === 'skip') noteSkippedItself(path, own);
  }
}

// A reporter of our own would be loaded through the project's Vite, which may refuse it.
module.exports = async function watchJsonReporter(packageFolder) {
  const load = (name) => import(pathToFileURL(join(packageFolder, 'dist', name)));
  const { JsonReporter } = await load('node.js');
  const { prototype } = JsonReporter || (await load('reporters.js')).JsonReporter;
  const { writeReport } = prototype;
  prototype.writeReport = function (...words) {
    try {
      const { config, projects, state } = this.ctx;
      for (const file of state.getFiles()) noteSkips(file.filepath, file);
      noteIsolation([config, ...(projects || []).map((it) => it.config)].every(isolates));
    } catch (error) {
      // Of a Vitest that is not understood, nothing is taken for granted.
    }
    return writeReport.apply(this, words);
  };
};
