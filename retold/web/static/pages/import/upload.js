// Sends a file to POST /v1/imports. It uses XMLHttpRequest, because fetch cannot tell how much has been sent.

import { ApiError, csrfHeader, refusal, unreachable, url } from "../../api.js";

const CUT_OFF = {
  detail: "The connection ended before the import did. Import the file again: nothing is stored twice.",
};

function lastLine(text) {
  const line = text.split("\n").at(-2); // what follows the last break is empty, or only a part
  return line ? JSON.parse(line) : {};
}

/** Calls `report(stage, left)` along the way, and gives the summary. */
export function upload(file, choices, report) {
  const request = new XMLHttpRequest();
  request.open("POST", url("/imports", { ...choices, filename: file.name }));
  const headers = { ...csrfHeader(), "Content-Type": "application/octet-stream" };
  Object.entries(headers).forEach((header) => request.setRequestHeader(...header));
  request.upload.onloadstart = request.upload.onprogress = ({ loaded }) => report("upload", file.size - loaded);
  request.onprogress = () => {
    const { stage, left } = request.status === 200 ? lastLine(request.responseText) : {};
    if (stage) report(stage, left);
  };
  return new Promise((resolve, reject) => {
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      if (request.status !== 200) return reject(refusal(request.status, request.responseText));
      const { done, error } = lastLine(request.responseText);
      return done ? resolve(done) : reject(new ApiError(error ?? CUT_OFF));
    };
    request.send(file);
  });
}
