// VS Code has no client for an arbitrary language server, so this starts one for `bnet lsp`.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: vscode.workspace.getConfiguration("bnet").get("path"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "bnet" }));
  client = new LanguageClient("bnet", "bnet", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
