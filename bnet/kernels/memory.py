"""The places of a schedule's intermediate tables in its working memory."""

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.tables import ENTRIES, INTERMEDIATE, KIND, LEFT, OFFSET, RIGHT

# Memory is reused only for tables with at least this many entries, and only from the most recently freed blocks.
_MIN_REUSED_ENTRIES = 64
_MAX_FREE_BLOCKS_TRIED = 24
# The columns of the list of free blocks.
_BLOCK_OFFSET, _BLOCK_SIZE = range(2)


@kernel(allocates=False, internal=True)
def assign_memory(tables: Array, memory_size: int, last_uses: Array, block_sizes: Array, free_blocks: Array) -> int:
    """Give each intermediate table an offset, and return the new memory size.

    A table takes the best fit among the blocks of tables that are no longer needed, or else a new block at the end.
    The last three arguments are scratch space, with a row for each table.
    """
    for table in range(len(tables)):
        last_uses[tables[table, LEFT]] = table
        last_uses[tables[table, RIGHT]] = table
    free_count = 0
    for table in range(1, len(tables)):
        if tables[table, KIND] == INTERMEDIATE:
            entries = tables[table, ENTRIES]
            best = -1
            if entries >= _MIN_REUSED_ENTRIES:
                for block in range(max(free_count - _MAX_FREE_BLOCKS_TRIED, 0), free_count):
                    size = free_blocks[block, _BLOCK_SIZE]
                    if size >= entries and (best < 0 or size <= free_blocks[best, _BLOCK_SIZE]):
                        best = block
            if best < 0:
                tables[table, OFFSET] = memory_size
                block_sizes[table] = entries
                memory_size += entries
            else:
                tables[table, OFFSET] = free_blocks[best, _BLOCK_OFFSET]
                block_sizes[table] = free_blocks[best, _BLOCK_SIZE]
                # The last free block fills the gap in the list.
                free_count -= 1
                free_blocks[best, _BLOCK_OFFSET] = free_blocks[free_count, _BLOCK_OFFSET]
                free_blocks[best, _BLOCK_SIZE] = free_blocks[free_count, _BLOCK_SIZE]
        for operand in tables[table, LEFT], tables[table, RIGHT]:
            is_reusable = tables[operand, KIND] == INTERMEDIATE and tables[operand, ENTRIES] >= _MIN_REUSED_ENTRIES
            if is_reusable and last_uses[operand] == table:
                free_blocks[free_count, _BLOCK_OFFSET] = tables[operand, OFFSET]
                free_blocks[free_count, _BLOCK_SIZE] = block_sizes[operand]
                free_count += 1
    return memory_size
