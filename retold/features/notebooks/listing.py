"""The operations on notebooks."""

from retold.features.notebooks import cells, notebooks, running


class NotebookOperations:
    create_notebook = notebooks.create_notebook
    load_notebook = notebooks.load_notebook
    list_notebooks = notebooks.list_notebooks
    get_notebook = notebooks.get_notebook
    update_notebook = notebooks.update_notebook
    export_notebook = notebooks.export_notebook
    delete_notebook = notebooks.delete_notebook

    add_cell = cells.add_cell
    update_cell = cells.update_cell
    remove_cell = cells.remove_cell
    list_cells = cells.list_cells
    get_cell = cells.get_cell

    run_cell = running.run_cell
    run_notebook = running.run_notebook
    install_dependencies = running.install_dependencies
