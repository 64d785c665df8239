// Applies the chosen theme. It is a blocking script, so that the first paint has the right colours.

document.documentElement.dataset.theme = localStorage.getItem("retold.theme") ?? "system";
